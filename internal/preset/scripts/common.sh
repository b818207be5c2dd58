# instructions prints the paths of the repository's instruction files, from its
# root down to the current folder. It takes the first argument's names in each
# folder. If the repository has none of those, it tries the next argument.
instructions() {
  local names name dir found
  for names in "$@"; do
    found= dir=$PWD
    while [[ $dir ]]; do
      for name in $names; do
        if [[ -f $dir/$name ]]; then found=$dir/$name$'\n'$found; fi
      done
      if [[ -e $dir/.git ]]; then break; fi
      dir=${dir%/*}
    done
    if [[ $found ]]; then
      printf %s "$found"
      return
    fi
  done
}
