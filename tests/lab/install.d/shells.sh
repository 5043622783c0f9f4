# Login shells that are not POSIX, and the other programs that a host may have as its sh.
apt_install busybox fish tcsh
