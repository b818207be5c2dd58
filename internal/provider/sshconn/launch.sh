# Finds or receives the runner, and starts it. Its arguments are the runners
# that the controller has at hand, as ARCH:NAME:SIZE,..., then the runner's own.
#
# It passes through any login shell as one quoted line. So each line here ends
# in a separator, and none holds a single quote, backslash or exclamation mark.
say() { echo; echo "gatekeeper-launch $*"; };
cached() { [ -O "$1" ] && [ -n "$(find "$1" -prune -type f -perm 755 -size "$2"c)" ]; };
receive() { if [ "$1" = gzip ]; then head -c "$2" | gzip -dc; else head -c "$2"; fi; };
offers=$1; shift;
system=$(uname -sm);
case $system in
  "Linux x86_64") arch=amd64;;
  "Linux aarch64") arch=arm64;;
  *) say unsupported "$system"; exit 1;;
esac;

# From the cd on, only relative names are used, so nobody who can write to a
# folder above can swap the cache for another.
if [ "$0" = root ]; then cache=/var/cache/gatekeeper; else cache=${XDG_CACHE_HOME:-$HOME/.cache}/gatekeeper; fi;
[ -d "$cache" ] || (umask 077; mkdir -p "$cache") || exit;
cd "$cache" || exit;
[ -O . ] && [ -n "$(find . -prune -perm /022 -o -print)" ] || { say unsafe "$cache"; exit 1; };

name=none; size=0;
case ,$offers in *,$arch:*)
  offer=${offers#*$arch:}; offer=${offer%%,*}; name=${offer%:*}; size=${offer#*:};;
esac;
cached "$name" "$size" || {
  say which "$arch";
  read -r name size || exit;
  cached "$name" "$size" || {
    say send "$arch";
    read -r form length sum || exit;
    part=$(mktemp part.XXXXXX) || exit;
    got=$(receive "$form" "$length" >"$part" && sha256sum <"$part");
    [ "${got%% *}" = "$sum" ] && chmod 755 "$part" && cached "$part" "$size" && mv -f "$part" "$name" ||
      { rm -f "$part"; say damaged "$cache"; exit 1; };
    # Keep the three newest, and no upload that was cut short.
    ls -t runner-* | tail -n +4 | xargs rm -f;
    find . -name "part.*" -mmin +60 -exec rm -f {} +;
  };
};
[ -x "$name" ] || { say noexec "$cache"; exit 1; };
say ready "$arch";
[ $# = 0 ] || exec "./$name" "$@"
