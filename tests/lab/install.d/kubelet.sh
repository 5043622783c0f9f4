# A kubelet from conda-forge, and what it runs pods with from Debian. Those packages are only
# unpacked: installed, they would replace a machine's own containerd and the lab's other busybox.
apt_install libseccomp2
prefix=$RECONCILE_LAB_CACHE/kubelet
if [ ! -e "$prefix/complete" ]; then
  if ! command -v micromamba >/dev/null; then
    echo "The lab's kubelet comes from conda-forge: install micromamba and put it on PATH." >&2
    exit 1
  fi
  rm -rf --one-file-system "$prefix"
  micromamba create -y -q -p "$prefix" -c conda-forge kubernetes-node=1.34
  mkdir "$prefix/debs"
  cd "$prefix/debs"
  apt-get update -q
  apt-get download -q busybox-static containerd containernetworking-plugins runc
  for package in *.deb; do dpkg-deb -x "$package" "$prefix/debian"; done
  cd ..
  rm -r debs
  touch complete
fi
