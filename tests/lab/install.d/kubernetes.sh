# etcd and the Kubernetes control plane, from conda-forge: Debian 12 has no kube-apiserver.
apt_install openssl
prefix=$RECONCILE_LAB_CACHE/kubernetes
if [ ! -e "$prefix/complete" ]; then
  if ! command -v micromamba >/dev/null; then
    echo "The Kubernetes lab comes from conda-forge: install micromamba and put it on PATH." >&2
    exit 1
  fi
  rm -rf --one-file-system "$prefix"
  micromamba create -y -q -p "$prefix" -c conda-forge \
    kubernetes-server=1.34 kubernetes-client=1.34 etcd
  touch "$prefix/complete"
fi
