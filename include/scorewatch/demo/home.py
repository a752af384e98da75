"""The demo's own Scorewatch home, which keeps it apart from real models, results and mail."""

import os
import shutil
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from scorewatch.common import environment
from scorewatch.common.errors import UsageError
from scorewatch.demo.story import Story

_MARKER = "simulated-lender.txt"


@dataclass(frozen=True)
class DemoHome:
    folder: Path

    @classmethod
    def find(cls) -> DemoHome:
        """Under the home, unless the home has been pointed at the demo itself."""
        itself = cls(environment.get_home_directory())
        return itself if itself.exists else cls(environment.get_home_directory() / "demo")

    @property
    def exists(self) -> bool:
        return (self.folder / _MARKER).exists()

    @property
    def story(self) -> Story:
        return Story(date.fromisoformat((self.folder / _MARKER).read_text()))

    def enter(self) -> None:
        """From here on, this process and its children know no other store or mail server."""
        for name in [name for name in os.environ if name.startswith("SCOREWATCH_")]:
            if name != "SCOREWATCH_DEBUG":
                del os.environ[name]
        os.environ.pop("AIRFLOW_CONN_SMTP_DEFAULT", None)
        os.environ["SCOREWATCH_HOME"] = str(self.folder)

    def start_afresh(self, story: Story) -> None:
        """Delete an earlier demo, and nothing else."""
        if self.folder.exists():
            self._refuse_foreign_files()
            shutil.rmtree(self.folder)
        self.folder.mkdir(mode=0o700)
        (self.folder / _MARKER).write_text(str(story.last_day))

    def _refuse_foreign_files(self) -> None:
        if self.exists:
            found = [*self.folder.glob("models/[!.]*"), *self.folder.glob("ledger/[!.]*")]
            foreign = [path for path in found if not path.name.startswith("demo_")]
        else:
            foreign = list(self.folder.iterdir())
        if foreign:
            raise UsageError(
                f"The demo would replace {self.folder}, but did not write {foreign[0]}. "
                "Move that away, or set SCOREWATCH_HOME to another folder."
            )
