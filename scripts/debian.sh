# Sourced by the scripts beside it. `use_program PROGRAM PACKAGE` installs a Debian package if the program, a name or a
# pattern of paths, is missing. It never asks for root: without it, the tests that need the program are skipped.
use_program() {
    if command -v "$1" >/dev/null || compgen -G "$1" >/dev/null; then
        return
    elif [ "$(id -u)" = 0 ] && command -v apt-get >/dev/null; then
        apt-get update -qq
        DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$2" >/dev/null
    else
        echo "note: some tests need $2, which is not installed" >&2
    fi
}
