# A Wine prefix with PowerShell 7 for Windows, from conda-forge, in the place of Windows PowerShell.
# Without the preloader, one process in a few thousand fails to start: the kernel's random place
# for its heap covers an address that Wine needs.
apt_install gcc-mingw-w64-x86-64-win32 wine wine64 wine64-preloader
root=$RECONCILE_LAB_CACHE/windows
if [ ! -e "$root/complete" ]; then
  rm -rf --one-file-system "$root"
  micromamba create -y -q -p "$root/conda" -c conda-forge --platform win-64 --no-deps powershell=7.5
  export WINEPREFIX=$root/prefix WINEDEBUG=-all WINEDLLOVERRIDES='mscoree,mshtml,winemenubuilder.exe='
  /usr/lib/wine/wine64 wineboot --init
  /usr/lib/wine/wine64 winecfg -v win10
  /usr/lib/wine/wineserver64 --wait
  # Wine's own powershell.exe runs nothing and exits 0.
  home=$WINEPREFIX/drive_c/windows/system32/WindowsPowerShell/v1.0
  rm -rf "$home" "$WINEPREFIX/wineserver"
  mv "$root/conda/powershell" "$home"
  cp "$home/pwsh.exe" "$home/powershell.exe"
  touch "$root/complete"
fi
