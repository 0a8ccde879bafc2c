#!/usr/bin/env bash
# Downloads the pinned sources of the libraries that Headroom needs, for a build on a machine with no network:
#   scripts/fetch.sh [FOLDER]
# The set-up uses pinned-sources/ in the checkout when that exists, or the folder that HEADROOM_SOURCES names.
set -euo pipefail
# shellcheck source=scripts/setup.sh
source "$(dirname "$0")/setup.sh"

[[ $# -le 1 && ${1:-} != -* ]] || die "usage: $0 [FOLDER]"
require_programs git:git
folder=${1:-$sources}
mkdir -p "$folder"
TMPDIR=$folder make_scratch # On the folder's own file system, so that a library appears whole or not at all.

while read -r name kind repository tag; do
  [[ ! -d $folder/$name-$tag ]] || continue
  say "Fetching $repository $tag"
  part=(--depth 1 --branch "$tag")
  [[ $kind != file ]] || part=(--no-checkout) # A shallow clone may lack the commit.
  GIT_TERMINAL_PROMPT=0 git -c advice.detachedHead=false clone --quiet "${part[@]}" \
    "https://github.com/$repository.git" "$scratch/$name" || die "Could not download $repository. Is there a network?"
  git -C "$scratch/$name" checkout --quiet --detach "$tag"
  rm -rf "$scratch/$name/.git"
  if [[ $kind == headers ]]; then
    find "$scratch/$name" -mindepth 1 -maxdepth 1 ! -name include ! -iname 'licen[sc]e*' -exec rm -rf {} +
  fi
  mv "$scratch/$name" "$folder/$name-$tag"
done < <(pinned_sources)
say "$folder is complete. Copy it to pinned-sources/ in the checkout that has no network."
