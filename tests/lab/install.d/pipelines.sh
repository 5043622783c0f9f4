# What checks and plays the pipelines. Debian 12 has no actionlint, act or recent Node.js, so they
# come from conda-forge.
apt_install git rsync shellcheck
prefix=$RECONCILE_LAB_CACHE/pipelines
conda=(act=0.2.87 actionlint=1.7.12 nodejs=22.22.3)
npm=gitlab-ci-local@4.75.1
if [ "$(cat "$prefix/installed" 2>/dev/null)" != "${conda[*]} $npm" ]; then
  rm -rf --one-file-system "$prefix"
  micromamba create -y -q -p "$prefix" -c conda-forge "${conda[@]}"
  PATH=$prefix/bin:$PATH npm install --global --prefix "$prefix" --ignore-scripts --no-audit --no-fund "$npm"
  echo "${conda[*]} $npm" >"$prefix/installed"
fi
