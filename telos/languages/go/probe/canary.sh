# `go test -exec` starts this in a package's folder, with the folder for the result, the canary's name and the command.
# A failing canary would hide the exit status, and TestMain's checks for leaks. So it skips while the tests run, where it
# has only to be present, and then fails in a run of its own.
folder=$1$(pwd -P)/.notes canary=$2
shift 2
env "$canary=1" "$@" || exit
mkdir -p "$folder"
"$@" "-test.run=^$canary\$" >"$folder/canary" 2>&1
exit 0
