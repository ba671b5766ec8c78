#!/bin/bash
# One task of the shell loop that branches.py compares with.
set -euo pipefail
repository=$1 folder=$2 agent=$3 python=$4 file=$5
name=$(basename "$file" .py)
tree=$folder/$name

# Git can fail if it reads a worktree that is half made. The slow part is outside the lock.
flock "$folder/lock" git -C "$repository" worktree add -q --no-checkout -b "$name" "$tree"
cd "$tree"
git -c checkout.workers=0 reset -q --hard
cp -a --reflink=auto "$repository/node_modules" .
echo "Add double to $file" | sh -c "$agent"
"$python" check.py
git commit -qam "Add double to $file"
cd "$repository"
flock "$folder/lock" git merge -q --no-edit "$name"

TIMEFORMAT='%R %U %S' LC_ALL=C
{ time rm -rf "$tree"; } 2>> "$folder/removals"
