# Runs Maven's command, which follows the folder of kept classes and the list of modules.
# Each line of the list has the name under which a module's classes are kept, and then the module's folder.
kept=$1 modules=$2
shift 2
mkdir -p "$kept"
for archive in "$kept"/*; do
  grep -q "^${archive##*/} " "$modules" || rm -f "$archive"
done
while read -r name module; do
  [ ! -f "$kept/$name" ] || { mkdir -p "$module/target" && tar -xf "$kept/$name" -C "$module/target"; }
done <"$modules"

"$@" || exit

# Tests often write data among their own classes, and none of that is kept.
while read -r name module; do
  [ -d "$module/target/maven-status" ] && [ ! -f "$kept/$name" ] || continue
  (
    cd "$module/target" || exit
    find . -type f \( -path './classes/*' -o -path './test-classes/*.class' -o -path './test-classes/META-INF/*' \
      -o -path './maven-status/*' -o -path './generated-*' \) -print0 | tar -cf "$kept/$name" --format=posix --null -T -
  ) || rm -f "$kept/$name"
done <"$modules"
exit 0
