# `go test -exec` starts this in a package's folder, with the folder of the plans and then the test program's command.
# Each line of the package's plan is one run of that program: a trace, or a trial with the turns that confirm it.
# What a run prints goes to a file beside the plan.
folder=$1$(pwd -P)/.notes
shift
[ -f "$folder/plan" ] || exit 0

# Takes the name of the output, who is credited or which trial is on, the pattern of the tests, and the command.
run() {
    output=$folder/$1 credited=$2 wanted=$3
    shift 3
    TELOS_WHO=$credited "$@" -test.v "-test.run=$wanted" "-test.timeout=${seconds}s" >"$output" 2>&1 </dev/null
    status=$?
    printf '\ntelos: exit %s\n' "$status" >>"$output"
    return "$status"
}

while read -r number turns seconds pattern who; do
    if [ "$turns" = trace ]; then
        run "$number" "$who" "$pattern" "$@"
    elif ! run "$number" "$who" "$pattern" "$@" -test.failfast && ! grep -q '^panic: test timed out' "$folder/$number"; then
        # The failed test is repeated alone with the alteration and without it, which spares building it all again.
        failed=$(awk '/^--- FAIL: / { name = $3; exit } /^=== RUN / { name = $3 } END { print name }' "$folder/$number")
        for turn in $(echo "${turns#trial:}" | tr , " "); do
            case $turn in
                on*) run "$number.$turn" "$who" "^${failed%%/*}\$" "$@" ;;
                *) run "$number.$turn" unaltered "^${failed%%/*}\$" "$@" ;;
            esac
        done
    fi
done <"$folder/plan"
exit 0
