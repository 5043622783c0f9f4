# Prometheus, with promtool.
apt_install prometheus
