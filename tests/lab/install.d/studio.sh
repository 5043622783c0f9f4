# The studio's render queue: Celery on Redis.
apt_install celery python3-redis redis-server
