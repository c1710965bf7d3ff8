# shellcheck shell=sh disable=SC2086,SC2046,SC2154
# Installs one release with apt. template.py sets the PPAFLOW_INSTALL_ variables. Lists are words, such as name=version.
set -fu
export DEBIAN_FRONTEND=noninteractive
result=${1:-/dev/termination-log}
work=$(mktemp -d) && chmod 755 "$work" && : >"$work/hide" && : >"$work/log" || exit
eval "$(apt-config shell etc Dir::Etc/d)"
wanted=$PPAFLOW_INSTALL_BINARIES notes=''
trap 'echo "Stopped from outside." >>"$work/log"; fail 143 "$doing"' TERM
doing=Starting

hide() { if [ -s "$work/hide" ]; then sed -u -f "$work/hide"; else cat; fi; }
note() { echo "$1"; notes="$notes $1"; }
has() { case " $1" in *" $2="*) true ;; *) false ;; esac; }
finish() { printf '%s\n' "$2" | hide | tee "$result"; exit "$1"; }
brief() { if [ $# -gt 3 ]; then echo "$1, $2 and $(($# - 2)) more"; else echo "$*" | sed 's/ /, /g'; fi; }

# Output goes through a file, since a daemon that a package starts would hold a pipe open.
attempt() {
    doing=$1 && shift && echo "== $doing" && rm "$work/log" && : >"$work/log"
    "$@" </dev/null >>"$work/log" 2>&1 &
    pid=$!
    tail -n +1 -f -s 0.02 --pid=$pid "$work/log" | hide &
    wait $! && wait $pid
}
must() { attempt "$@" || fail $? "$1"; }

# The end of the log without its progress, and without all that follows from dpkg's first error.
last_words() {
    hide <"$work/log" | tr -d '\r' | awk '
        /^\(?Reading |^(Building dep|Selecting prev|Preparing to unpack|Unpacking|Setting up|Processing trig)/ { next }
        /^(Get|Hit|Ign):|^debconf: delaying|^dpkg-deb: error: paste|^ *$/ { next }
        /^Some packages could not/, /^The following information/ { next }
        failed && !/^ / { exit }
        /^dpkg: error processing/ { failed = 1 }
        { print }' | tail -c 700
}
fail() { finish "$1" "$2 failed:
$(last_words)"; }

add_sources() {
    side=$1 index=0 && shift && : >"$work/$side.list"
    for url; do
        printenv "PPAFLOW_INSTALL_${side}_KEY_$index" >"$work/$side$index.asc"
        echo "deb [signed-by=$work/$side$index.asc] $url $PPAFLOW_SERIES main" >>"$work/$side.list"
        index=$((index + 1))
    done
    head -n 1 "$work/$side.list" >"$work/$side-own.list"
    [ $# = 0 ] || must "Reading the PPA's index" only "$side" update -q --no-list-cleanup -o APT::Update::Error-Mode=any
}
only() { list=$1 && shift && apt-get -o "Dir::Etc::SourceList=$work/$list.list" -o Dir::Etc::SourceParts=- "$@"; }

# Prints name=version for each binary that a side's own PPA has of this source.
listed() {
    # shellcheck disable=SC2016
    only "$1-own" indextargets --format '$(FILENAME)' 'Identifier: Packages' |
        xargs -r /usr/lib/apt/apt-helper cat-file | awk -v arch="$arch" -v suffix="$suffix" '
        function end() {
            if (f["Package:"] != "" && (f["Source:"] ? f["Source:"] : f["Package:"]) == ENVIRON["PPAFLOW_PACKAGE"])
                if (f["Architecture:"] == arch) print f["Package:"] suffix "=" f["Version:"]
                else if (f["Architecture:"] == "all") print f["Package:"] "=" f["Version:"]
            split("", f)
        }
        /^$/ { end() } /^[A-Z]/ { f[$1] = $2 } END { end() }' | sort -u
}

# From here on apt knows this side's PPAs, and takes these versions over any other.
use() {
    cp "$work/$1.list" "${etc}sources.list.d/00-ppaflow.list" && shift
    for each; do
        printf 'Package: %s\nPin: version %s\nPin-Priority: 1001\n\n' "${each%%=*}" "${each#*=}"
    done >"${etc}preferences.d/00-ppaflow"
}
get() { apt-get install --yes --allow-downgrades --no-install-recommends "$@"; }
fits() { get --simulate "$@" >/dev/null 2>&1; }

# Prints the first, and as many of the others as can be installed beside it.
together() {
    if fits "$@"; then echo "$*" && return; fi
    chosen=$1 && shift
    for each; do
        if fits $chosen "$each"; then chosen="$chosen $each"; fi
    done
    echo "$chosen"
}
without() { others=$1 && shift && for each; do has "$others" "${each%%=*}" || echo "$each"; done | xargs; }
among() { others=$1 && shift && for each; do ! has "$others" "${each%%=*}" || echo "$each"; done | xargs; }
compares() { [ "${1%%=*}" = "${3%%=*}" ] && dpkg --compare-versions "${1#*=}" "$2" "${3#*=}"; }
installed() {
    dpkg-query --show --showformat '${db:Status-Status} ${Package}=${Version} ${Package}:${Architecture}=${Version}\n' |
        sed -n '/^not-installed /d; s/^[^ ]* //p' | xargs
}

prepare() {
    mkdir -p "${etc}apt.conf.d" "${etc}auth.conf.d" "${etc}preferences.d" "${etc}sources.list.d"
    echo 'Acquire::Retries "3"; Dpkg::Use-Pty "0"; Dir::Cache::pkgcache "pkgcache.bin";
        Acquire::AllowInsecureRepositories "0"; APT::Get::AllowUnauthenticated "0";' >"${etc}apt.conf.d/zz-ppaflow"
    if [ "$PPAFLOW_INSTALL_AUTH" ]; then
        install -m 600 "$PPAFLOW_INSTALL_AUTH" "${etc}auth.conf.d/ppaflow.conf"
        sed 's/.* password //; s/[^[:alnum:]]/./g; s|.*|s/&/[hidden]/g|' "$PPAFLOW_INSTALL_AUTH" >"$work/hide"
    fi
    arch=$PPAFLOW_INSTALL_ARCHITECTURE suffix=''
    if [ "$arch" = amd64v3 ]; then
        arch=amd64 && echo 'APT::Architecture-Variants "amd64v3";' >>"${etc}apt.conf.d/zz-ppaflow"
    fi
    if [ "$arch" != "$(dpkg --print-architecture)" ]; then
        suffix=:$arch && must "Adding $arch" dpkg --add-architecture "$arch"
    fi
    must "Reading the image's own sources" apt-get update -q
    sed -n 's/^W: Failed to fetch/Before that, apt could not fetch/p' "$work/log" | head -n 1 >"$work/unread"
    case "$PPAFLOW_INSTALL_NEW_URLS $PPAFLOW_INSTALL_OLD_URLS" in *https://*)
        [ -s /etc/ssl/certs/ca-certificates.crt ] || must "Installing ca-certificates" get -qq ca-certificates ;;
    esac
    add_sources OLD $PPAFLOW_INSTALL_OLD_URLS
    add_sources NEW $PPAFLOW_INSTALL_NEW_URLS
}

# Sets `new` to the release's binaries as apt names them, and `old` to the newest of each that is older.
find_versions() {
    here=$(listed NEW | xargs) new='' old=''
    for each in $wanted; do
        case " $here " in
        *" ${each%%=*}$suffix=${each#*=} "*) new="$new ${each%%=*}$suffix=${each#*=}" ;;
        *" $each "*) new="$new $each" ;;
        *) finish 100 "The PPA's index does not list $each for $arch. It may have been superseded or deleted." ;;
        esac
    done
    [ "$PPAFLOW_INSTALL_UPGRADE_FROM" ] || return 0
    for each in $([ -z "$PPAFLOW_INSTALL_OLD_URLS" ] || listed OLD); do
        case " $PPAFLOW_INSTALL_SKIPPED " in *" ${each%%[:=]*} "*) continue ;; esac
        for other in $new; do compares "$each" ge "$other" && continue 2; done
        for other in $old; do compares "$each" lt "$other" && continue 2; done
        old="$(without "$each" $old) $each"
    done
    [ "$old" ] || note "$PPAFLOW_INSTALL_UPGRADE_FROM has no older version to upgrade from."
}

# Installs what users of upgradeFrom have: this round's binaries, and those that the release has dropped.
install_old() {
    from='' && set -- $(among "$round" $old) $(without "$here" $old)
    [ $# != 0 ] || return 0
    use OLD $old
    until [ $# = 0 ] || fits "$1"; do
        note "The older $1 cannot be installed, so no upgrade from it was tried." && shift
    done
    [ $# != 0 ] || return 0
    from=$(together "$@")
    must "Fetching $(brief $from)" get -qq --download-only $from
    # This release may be the fix, and must not be held up by what it fixes.
    attempt "Installing the older $(brief $from)" get -qq $from && return
    note "The older $(brief $from) failed to install, so no upgrade was tried."
    purge $from
    from=''
}

purge() {
    set -- $(without "$base" $(among "$(installed)" "$@") | sed 's/=[^ ]*//g')
    must "Purging $(brief "$@")" apt-get purge --yes -qq --autoremove "$@"
}

[ "$wanted" ] || finish 0 "$PPAFLOW_PACKAGE has nothing to install on $PPAFLOW_INSTALL_ARCHITECTURE."
prepare
find_versions
base=$(installed) pending=$new upgraded='' rounds=0
# Binaries that conflict take turns.
while [ "$pending" ]; do
    [ $rounds = 0 ] || purge $round $(without "$round" $from)
    use NEW $new
    set -- $pending
    round=$(together "$@" $(without "$pending" $new))
    if ! fits $round; then
        attempt "Installing $1" get --simulate -q "$1"
        cat "$work/unread" >>"$work/log" && fail 100 "$doing"
    fi
    install_old
    use NEW $new
    what="Installing $(brief $round)" && [ -z "$from" ] || what="Upgrading $(brief $from)"
    must "$what" get -qq $round
    upgraded="$upgraded $(without "$upgraded" $from)" pending=$(without "$round" $pending) rounds=$((rounds + 1))
    if [ $rounds = 1 ] && [ "$PPAFLOW_INSTALL_RUN" ]; then
        attempt "Running the command" sh -ec "$PPAFLOW_INSTALL_RUN" ||
            finish $? "The command failed:
$(if [ -s "$result" ]; then cat "$result"; else cat "$work/log"; fi | hide | tail -c 700)"
        [ ! -s "$result" ] || notes="$notes $(hide <"$result" | tail -c 600)"
    fi
done
set -- $upgraded
[ $rounds = 1 ] || notes=" Some conflict, so they took $rounds turns.$notes"
finish 0 "Installed $(brief $new)${1:+, upgrading $(brief "$@")}.$notes"
