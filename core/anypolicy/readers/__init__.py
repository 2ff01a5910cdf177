"""Readers for formats that several frameworks use. None runs or imports what a file names."""

from anypolicy.process.helper import in_helper
from anypolicy.readers.archives import inflate, open_zip, read_member
from anypolicy.readers.logs import number, read_csv_rows, read_json_lines
from anypolicy.readers.pickled_spaces import space_from_record
from anypolicy.readers.pickles import unpickle
from anypolicy.readers.records import Record, plain
from anypolicy.readers.tensor_bundles import bundle_files, in_tensorflow, read_bundle, read_pointer

__all__ = [
    "Record",
    "bundle_files",
    "in_helper",
    "in_tensorflow",
    "inflate",
    "number",
    "open_zip",
    "plain",
    "read_bundle",
    "read_csv_rows",
    "read_json_lines",
    "read_member",
    "read_pointer",
    "space_from_record",
    "unpickle",
]
