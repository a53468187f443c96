# shellcheck shell=bash
# What fetch-kernel and fetch-root share: Debian's packages, unpacked once into a cache. It needs
# no root, and leaves the machine's apt state alone.

readonly KEYRING=/usr/share/keyrings/debian-archive-keyring.gpg

arch=${VM_ARCH:-$(dpkg --print-architecture)}
apt=()

die() {
	echo "${0##*/}: $*" >&2
	exit 1
}

# Points the `apt` options at one Debian suite, with state of its own.
use_suite() {
	local suite=$1 state=$work/apt mirror=${VM_MIRROR:-}

	# shellcheck disable=SC2016 # apt expands it
	[[ $mirror ]] || mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' \
		'Identifier: Packages' | sed -n 1p)
	[[ $mirror ]] || die "apt knows no Debian mirror to fetch $suite from; set VM_MIRROR to one"
	[[ -e $KEYRING ]] || die "cannot verify Debian's packages; install debian-archive-keyring"
	mkdir -p "$state"/{lists/partial,empty}
	touch "$state/status"
	echo "deb [signed-by=$KEYRING] $mirror $suite main" >"$state/sources.list"
	apt=(-o "Dir::State=$state" -o "Dir::State::status=$state/status" -o "Dir::Cache=$state"
		-o "Dir::Etc::sourcelist=$state/sources.list" -o "Dir::Etc::sourceparts=$state/empty"
		-o "APT::Architecture=$arch" -o "APT::Architectures=$arch")
	apt-get "${apt[@]}" -qq update >"$work/log" 2>&1 ||
		die "cannot read the suite $suite: $(tail -n 1 "$work/log")"
}

# cached NAME COMMAND: prints a folder of the cache. The first time, COMMAND fills $work/unpacked.
cached() {
	local cache folder

	cache=$(realpath -m "${VM_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/memfault-vm}")
	folder=$cache/$arch-$1
	mkdir -p "$cache"
	exec 9>"$folder.lock"
	flock 9
	if [[ ! -d $folder ]]; then
		work=$(mktemp -d "$cache/fetch.XXXXXX")
		trap 'rm -rf "$work"' EXIT
		"$2"
		mv -T "$work/unpacked" "$folder"
	fi
	echo "$folder"
}
