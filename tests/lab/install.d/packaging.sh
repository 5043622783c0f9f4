# A second Python, to install the built package on.
python=$RECONCILE_LAB_CACHE/python-3.13
[ -x "$python/bin/python" ] || micromamba create -y -q -p "$python" -c conda-forge python=3.13
apt_install git python3.11-venv
