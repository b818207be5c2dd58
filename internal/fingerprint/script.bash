# Runs under bash 3 on macOS too. Builtins do what they can, since every
# process started here is paid for in every room.
set +e +o pipefail
exec 2>/dev/null </dev/null

names=
for name in $(compgen -e); do
	case $name in _ | SHLVL | PWD | OLDPWD) ;; *) names=$names,$name ;; esac
done

# Asking for a version must not install it.
export GOTOOLCHAIN=local MISE_AUTO_INSTALL=false MISE_NOT_FOUND_AUTO_INSTALL=false UV_PYTHON_DOWNLOADS=never

put() {
	local value=${2%%$'\n'*}
	printf '%s=%s\n' "$1" "${value:-missing}"
}

# Sets found to the path of a command, without starting a process.
locate() {
	local IFS=: dir
	for dir in $PATH; do
		found=$dir/$1
		[[ -f $found && -x $found ]] && return
	done
	return 1
}

TZ=UTC0 printf -v now '%(%Y-%m-%dT%H:%M:%SZ)T' -1 || now=$(date -u +%Y-%m-%dT%H:%M:%SZ)
system=$(uname -srm)
release=${system#* }

os= libc=
if [[ $system == Darwin* ]]; then
	os="macOS $(sw_vers -productVersion)"
	libc=libSystem
else
	while IFS== read -r key value; do
		[[ $key == PRETTY_NAME ]] && os=${value//\"/}
	done </etc/os-release
	libc=$(getconf GNU_LIBC_VERSION) || { compgen -G '/lib/ld-musl-*' >/dev/null && libc=musl; }
fi

python= node= go=
if locate python3 || locate python; then
	# Without the developer tools, macOS's python3 only offers to install them.
	if [[ $system != Darwin* || $found != /usr/bin/python3 ]] || xcode-select -p >/dev/null; then
		python=$("$found" --version 2>&1) || python=
	fi
fi
if locate node; then
	node=$("$found" --version) || node=
fi
if locate go; then
	read -r go <"${found%/bin/go}/VERSION"
	[[ $go == go[0-9]* ]] || go=$("$found" env GOVERSION) || go=
fi

put role "$role"
put date_utc "$now"
put pwd "$PWD"
put user "${USER:-$(id -un)}"
put uid "$EUID"
put uname "${system%% *}"
put arch "${system##* }"
put kernel "${release% *}"
put os "$os"
put libc "$libc"
put python "${python#Python }"
put node "${node#v}"
put go "${go#go}"
printf 'env_keys=%s\n' "${names#,}"

locks=
for file in package-lock.json yarn.lock pnpm-lock.yaml poetry.lock uv.lock Cargo.lock go.sum Gemfile.lock; do
	[[ -f $file ]] && locks="$locks $file"
done
if [[ $locks ]]; then
	if locate sha256sum; then sums=$(sha256sum $locks); else sums=$(shasum -a 256 $locks); fi
	set -f -- $sums
	while (($# > 1)); do
		put "lock_$2" "$1"
		shift 2
	done
fi
exit 0
