#!/bin/sh
# Saves the database at $ADMIN_URL. A failed run leaves the last backup as it was.
set -eu
umask 077
file=${1:?usage: backup.sh FILE}
pg_dump --format=custom --file="$file.part" --dbname="$ADMIN_URL"
mv -- "$file.part" "$file"
