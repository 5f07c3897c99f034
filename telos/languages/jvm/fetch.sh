#!/bin/sh
# Usage: telos-jvm COMMAND...
# Maven and Gradle fetch what a step needs only when they come to it, so the command is run with no test selected.
# If it cannot get something, the system's packages are tried.
set -eu
lists=$(dirname "$0")
[ $# -gt 0 ] || { echo "telos-jvm needs the suite's command, as in: telos-jvm mvn test" >&2; exit 2; }

# It runs in a copy, so that nothing compiled here is ever taken for another tree's.
top=$(git rev-parse --show-toplevel)
copy=$(mktemp -d)
cp -a "$top/." "$copy"
cd "$copy/$(git rev-parse --show-prefix)"

attempt() {
  status=0
  "$@" >"$TMPDIR/output" 2>&1 || status=$?
  cat "$TMPDIR/output"
  return $status
}

lacked_something() {
  grep -Eq "Could not (transfer|resolve|find artifact)|could not be resolved|Cannot access" "$TMPDIR/output"
}

with_maven() {
  cp "$lists/$1" ~/.m2/settings.xml
  shift
  attempt "$@" --batch-mode --quiet $(cat "$lists/linters") '-Dtest=*#noSuchTest' \
    -DfailIfNoTests=false -Dsurefire.failIfNoSpecifiedTests=false -Dmaven.test.failure.ignore=true -DskipITs
}

with_gradle() {
  attempt env TELOS_TESTS=noSuchTest "$@" --no-daemon --quiet --init-script "$lists/init.gradle"
}

case $1 in
*gradle*)
  mkdir -p ~/.gradle/wrapper/dists
  [ ! -s "$lists/distribution" ] || cp -R "$(cat "$lists/distribution")" ~/.gradle/wrapper/dists
  if ! with_gradle "$@"; then
    lacked_something
    cp "$lists/repositories" ~/.gradle
    with_gradle "$@" --offline
  fi
  rm -rf ~/.gradle/daemon ~/.gradle/.tmp ~/.cache/gradle-build
  ;;
*)
  mkdir -p ~/.m2
  export MAVEN_OPTS="${MAVEN_OPTS:--XX:TieredStopAtLevel=1}"
  if ! with_maven settings.xml "$@"; then
    lacked_something
    rm -rf ~/.m2/repository
    with_maven system-settings.xml "$@"
  fi
  ;;
esac
