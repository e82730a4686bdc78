"""A key-value store on disk that is only a cache of one partition of its changelog."""

import fcntl
import itertools
import logging
import shutil
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import IO, Any

import numpy as np
import rocksdict
from confluent_kafka import OFFSET_BEGINNING

from sideway.models import storage
from sideway.models.arrays import Array
from sideway.models.storage import require, require_array
from sideway.topics.internal import REFUSALS, Internal, decode
from sideway.topics.outbox import Outbox
from sideway.topics.reader import Reader

log = logging.getLogger("sideway")

APPLIED = b"\xffapplied"  # the changelog offset that the store has reached
DELETED = b""
# RocksDB's calls hold the GIL: in short ones, prediction gets its turn.
STEP = 2_000


@dataclass
class Changes(Internal):
    """Keys, then their values; an empty value deletes."""

    data: bytes
    sizes: Array

    def check(self) -> None:
        super().check()
        require_array(self.sizes, np.int64, (None,), "sizes")
        require(len(self.sizes) % 2 == 0 and (self.sizes >= 0).all(), "sizes are wrong")
        require(self.sizes.sum() == len(self.data), "sizes are wrong")

    @staticmethod
    def of(changes: dict[bytes, bytes]) -> "Changes":
        parts = [*changes, *changes.values()]
        return Changes(b"".join(parts), np.fromiter(map(len, parts), np.int64, len(parts)))

    def as_dict(self) -> dict[bytes, bytes]:
        parts = [self.data[a:b] for a, b in itertools.pairwise([0, *self.sizes.cumsum().tolist()])]
        return dict(zip(parts[: len(parts) // 2], parts[len(parts) // 2 :], strict=True))


def claim_folder(parent: Path) -> tuple[Path, IO[str]]:
    """The first folder that no other worker on this host holds, and the lock to keep open."""
    for number in itertools.count():
        folder = parent / f"worker-{number}"
        folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        lock = open(folder / "lock", "w")  # noqa: SIM115
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            lock.close()
        else:
            return folder, lock
    raise AssertionError


@cache
def _block_cache() -> Any:
    return rocksdict.Cache(48 << 20)


def _options() -> Any:
    table = rocksdict.BlockBasedOptions()
    table.set_block_cache(_block_cache())
    table.set_bloom_filter(10, False)  # nearly every record's id is new
    options = rocksdict.Options(raw_mode=True)
    options.create_if_missing(True)
    options.set_block_based_table_factory(table)
    options.set_compression_type(rocksdict.DBCompressionType.lz4())
    options.set_write_buffer_size(12 << 20)
    options.set_max_write_buffer_number(2)
    options.set_memtable_whole_key_filtering(True)
    options.set_memtable_prefix_bloom_ratio(0.02)
    options.set_level_zero_file_num_compaction_trigger(8)
    options.set_keep_log_file_num(2)
    return options


class Store:
    """Changes are written to the changelog in the batch's transaction, and to disk once it commits."""

    def __init__(self, folder: Path, topic: str, partition: int, reader: Reader) -> None:
        self.folder = folder
        self.place = topic, partition
        self.changes: dict[bytes, bytes] = {}
        self.db: Any = None
        self.applied = 0
        self.last_change = 0  # an offset at or before the newest message of the changelog
        unlogged: Any = rocksdict.WriteOptions()
        unlogged.disable_wal = True  # the changelog is the log
        self.unlogged = unlogged
        low, high = reader.bounds(topic, partition)
        try:
            self._open()
            stale = not low <= self.applied <= high
        except Exception as error:  # rocksdict raises plain exceptions
            log.warning("rebuilding %s from Kafka: %s", folder, error)
            stale = True
        if stale or (self.applied > low and not self._last_write_stands(reader)):
            self.destroy()
            self._open()
        for whole in reader.wholes(topic, partition, self.applied or OFFSET_BEGINNING, settled=True):
            try:
                self._write(decode(whole.data, Changes).as_dict(), whole.offset + 1)
            except REFUSALS as error:
                log.error("refused the message at %s [%d] %d: %s", *whole[:3], error)

    def _last_write_stands(self, reader: Reader) -> bool:
        """A broker can take back a commit that it acknowledged: see topics/hanging.py."""
        return bool(list(reader.messages(*self.place, self.applied - 1, self.applied)))

    def _open(self) -> None:
        self.db = rocksdict.Rdict(str(self.folder), _options())
        self.applied = int(self.db.get(APPLIED) or 0)

    def get(self, key: bytes) -> bytes | None:
        return (self.changes[key] if key in self.changes else self.db.get(key)) or None

    def load(self, keys: list[bytes]) -> dict[bytes, bytes]:
        """What is on disk for these keys; `changes` may hold newer values."""
        found: dict[bytes, bytes] = {}
        for first in range(0, len(keys), STEP):
            values = self.db.get(part := keys[first : first + STEP])
            found.update(itertools.compress(zip(part, values, strict=True), values))
        return found

    def commit_with(self, outbox: Outbox) -> None:
        changes, self.changes = self.changes, {}
        if changes:
            receipt = outbox.send_whole(*self.place, storage.dumps(Changes.of(changes)), receipt=True)
            outbox.after_commit.append(lambda: self._write(changes, receipt.last + 1))

    def _write(self, changes: dict[bytes, bytes], applied: int) -> None:
        """The offset goes last, so a crash in between only repeats some writes."""
        items = [*sorted(changes.items()), (APPLIED, b"%d" % applied)]
        for first in range(0, len(items), STEP):
            batch = rocksdict.WriteBatch(raw_mode=True)
            put, delete = batch.put, batch.delete
            for key, value in items[first : first + STEP]:
                put(key, value) if value else delete(key)
            self.db.write(batch, self.unlogged)
        self.last_change, self.applied = self.applied, applied

    def disk_bytes(self) -> int:
        sizes = ("rocksdb.total-sst-files-size", "rocksdb.cur-size-all-mem-tables")
        return sum(self.db.property_int_value(size) or 0 for size in sizes)

    def close(self) -> None:
        if self.db is not None:
            self.db.close()
            self.db = None

    def destroy(self) -> None:
        self.close()
        shutil.rmtree(self.folder, ignore_errors=True)
