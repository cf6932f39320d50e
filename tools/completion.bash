# Bash completion for dlac's programs. It reads their --help, so it knows every option.

_dlac_programs() {
  local program=$1 word=$2 previous=$3 help words
  help=$("$program" --help 2>/dev/null)
  if [[ $help == *Subcommands:* && $word != -* ]] && ((COMP_CWORD == 1)); then
    words=$(sed -n '/^Subcommands:/,/^$/s/^  \([a-z][a-z-]*\).*/\1/p' <<<"$help")
  else
    if [[ $help == *Subcommands:* ]] && ((COMP_CWORD > 1)); then
      help=$("$program" "${COMP_WORDS[1]}" --help 2>/dev/null)
    fi
    if [[ $word == -* ]]; then
      words=$(awk '/^  -/ { gsub(",", " ", $1); print $1 }' <<<"$help")
    elif [[ $previous == --config ]]; then
      # Where nothing matches, the shell offers every file.
      words="$(grep -o 'nv_[a-z0-9_]*' <<<"$help" | sort -u) $(compgen -G '*.spec') $(compgen -G '*.json')"
    else
      # An option with choices is listed as "-t,--target a|b|c=a". Other words are file names.
      words=$(awk -v option=",$previous," '/^  -/ && index("," $1 ",", option) && $2 ~ /\|/ {
        sub(/=.*/, "", $2); gsub(/\|/, " ", $2); print $2 }' <<<"$help")
    fi
  fi
  COMPREPLY=($(compgen -W "$words" -- "$word"))
}

complete -o default -F _dlac_programs dlac dlac-opt nvdla-sim onnc onni nvdla_compiler
