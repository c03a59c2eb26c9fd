"""What compacting, verifying and backing up report."""

from dataclasses import dataclass


@dataclass(frozen=True)
class CompactReport:
    """What a compaction did."""

    flushed_rows: int
    """How many rows went from the log into segments."""
    merged_segments: int
    """How many segments were merged."""
    new_segments: int
    """How many they became."""
    removed_files: int
    """How many unused files were found and removed, beside those that the merging left."""
    removed_bytes: int


@dataclass(frozen=True)
class VerifyReport:
    """What a verification found. It is true if nothing is damaged."""

    files: int
    """How many files were checked."""
    bytes: int
    faults: list[str]
    """For each file that is damaged or cannot be read, what it holds and what is wrong."""
    notes: list[str]
    """What was salvaged, and what is not damage but is worth knowing."""

    def __bool__(self) -> bool:
        return not self.faults


@dataclass(frozen=True)
class BackupReport:
    """What a backup copied."""

    segments: int
    """How many segments were copied."""
    bytes: int
    unchanged: int
    """How many the last backup had already."""
