"""The schemas of saved results, and the migrations from earlier formats.

This package imports no result class, so those can change without affecting any saved file.
"""

from lymphofit.storage.documents import Document, convert_load_errors, read_document

__all__ = ["Document", "convert_load_errors", "read_document"]
