# What checks and plays the pipelines. Debian 12 has no actionlint, so it comes from conda-forge.
apt_install curl git shellcheck
prefix=$RECONCILE_LAB_CACHE/actionlint
if [ ! -x "$prefix/bin/actionlint" ]; then
  micromamba create -y -q -p "$prefix" -c conda-forge actionlint
fi
