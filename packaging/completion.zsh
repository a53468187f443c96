#compdef memfault
# Completion for memfault. Subcommands and options come from its own --help.

local program=$words[1] command=trace dashes=$words[(i)--]
local -a found

if ((dashes < CURRENT)); then
	shift dashes words
	((CURRENT -= dashes))
	_normal
	return
fi
[[ $words[2] == -* ]] || command=$words[2]

if [[ $words[CURRENT-1] == (-p|--pid) ]]; then
	_pids
elif [[ $PREFIX == -* ]]; then
	found=(${(f)"$($program $command --help 2>/dev/null |
		sed -nE 's/^  (-., |    )(--[a-z-]+)( [^ a-z]+)? +/\2:/p')"})
	_describe option found
elif ((CURRENT == 2)); then
	found=(${(f)"$($program --help | sed -nE 's/^  ([a-z]+) +/\1:/p')"})
	_describe subcommand found
elif [[ $words[CURRENT-1] == demo ]]; then
	found=(${(f)"$($program demo --list | sed -nE 's/^ *([a-z-]+)  +/\1:/p')"})
	_describe lesson found || _files
else
	_files
fi
