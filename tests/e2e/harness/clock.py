"""A wall clock that a test sets, for one program. Its monotonic clock is left alone."""
import glob


class Clock:
    """`offset` is as libfaketime takes it: "+1d", "-10m", "+0". Give `env` to the program."""

    def __init__(self, lab, offset="+0"):
        [library] = glob.glob("/usr/lib/*/faketime/libfaketime.so.1")
        self.file = lab.folder / f"clock-{len(list(lab.folder.glob('clock-*')))}"
        self.env = {
            "LD_PRELOAD": library, "FAKETIME_TIMESTAMP_FILE": self.file,
            "FAKETIME_CACHE_DURATION": 1, "FAKETIME_DONT_FAKE_MONOTONIC": 1,
            "ASAN_OPTIONS": lab.environment()["ASAN_OPTIONS"] + ":verify_asan_link_order=0"}
        self.set(offset)

    def set(self, offset):
        """A running program follows within a second."""
        draft = self.file.with_name("clock.draft")
        draft.write_text(offset)
        draft.replace(self.file)
