# shellcheck shell=bash
# Completion for memfault. Subcommands and options come from its own --help.

_memfault_offer() {
	mapfile -t COMPREPLY < <(compgen -W "$1" -- "${COMP_WORDS[COMP_CWORD]}")
}

_memfault() {
	local program=${COMP_WORDS[0]} word=${COMP_WORDS[COMP_CWORD]}
	local previous=${COMP_WORDS[COMP_CWORD - 1]} command=trace i

	COMPREPLY=()
	for ((i = 1; i < COMP_CWORD; i++)); do
		[[ ${COMP_WORDS[i]} == -- ]] || continue
		if declare -F _command_offset >/dev/null; then
			_command_offset $((i + 1))
		elif ((COMP_CWORD == i + 1)); then
			mapfile -t COMPREPLY < <(compgen -c -- "$word")
		fi
		return
	done
	[[ ${COMP_WORDS[1]} == -* ]] || command=${COMP_WORDS[1]}

	if [[ $previous == -p || $previous == --pid ]]; then
		_memfault_offer "$(cd /proc && echo [0-9]*)"
	elif [[ $word == -* ]]; then
		_memfault_offer "$("$program" "$command" --help 2>/dev/null |
			sed -nE 's/^  (-., |    )(--[a-z-]+).*/\2/p')"
	elif ((COMP_CWORD == 1)); then
		_memfault_offer "$("$program" --help | sed -nE 's/^  ([a-z]+) .*/\1/p')"
	elif [[ $previous == demo ]]; then
		_memfault_offer "$("$program" demo --list | sed -nE 's/^ *([a-z-]+)  .*/\1/p')"
	fi
}

complete -o default -F _memfault memfault
