"""A real terminal to press keys in: a tmux server of the test's own, with one pane."""
import re
import shlex

from .machine import require, wait_until
from .process import run


class Terminal:
    """Runs a command, and then prints its status and whether the terminal's modes are as before."""

    def __init__(self, folder, argv, size=(80, 24), environment=()):
        self._tmux = [require("tmux"), "-u", "-S", folder / "tmux", "-f", "/dev/null"]
        self._pid_file = folder / "pid"
        command = shlex.join(["sh", "-c", f'echo $$ >{self._pid_file}; exec "$@"', "sh",
                              "env", "TERM=tmux-256color", *environment, *map(str, argv)])
        script = (f'trap : INT; ulimit -c 0; modes=$(stty -g); echo before; {command}; status=$?; '
                  '[ "$modes" = "$(stty -g)" ] && echo "restored, status $status"; exec cat')
        self.tmux("start-server", ";", "set", "-g", "status", "off", ";",
                  "new-session", "-d", "-x", size[0], "-y", size[1], "sh", "-c", script)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        run(*self._tmux, "kill-server")

    def tmux(self, *arguments):
        return run(*self._tmux, *arguments, check=True).stdout

    @property
    def pid(self):
        return int(self._pid_file.read_text())

    def text(self, *flags):
        return self.tmux("capture-pane", "-p", *flags)

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def resize(self, columns, lines):
        self.tmux("resize-window", "-x", columns, "-y", lines)

    def wait_for(self, pattern, *flags):
        """The match of a regular expression, once the screen has one."""
        try:
            return wait_until(lambda: re.search(pattern, self.text(*flags), re.M), pattern)
        except AssertionError as error:
            raise AssertionError(f"{error} on this screen:\n{self.text()}") from None

    def wait_for_exit(self):
        """The exit status, once the screen and the modes are back as they were."""
        status = int(self.wait_for(r"restored, status (\d+)")[1])
        assert self.tmux("display", "-p", "#{alternate_on} #{cursor_flag}") == "0 1\n"
        assert self.text().startswith("before\n")
        return status
