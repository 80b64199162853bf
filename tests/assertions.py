"""Assertions on the codes of errors and findings."""

from contextlib import contextmanager

import pytest

from lymphofit.errors import InputError
from lymphofit.labels import format_cli_label, render_text


@contextmanager
def raises_input_error(code, *fragments):
    """Expect an `InputError` with `code`, whose message holds each of the user's `fragments`."""
    with pytest.raises(InputError) as raised:
        yield raised
    assert raised.value.code == code, str(raised.value)
    assert [part for part in fragments if part not in str(raised.value)] == [], str(raised.value)


def assert_messages_render(messages, prefixes, examples):
    """Render each `(code, values, phrase)` of `examples` as the command line would.

    `examples` must cover every code of `messages` that starts with one of `prefixes`.
    """
    expected_codes = {code for code in messages if code.startswith(prefixes)}
    assert {code for code, _, _ in examples} == expected_codes
    for code, values, phrase in examples:
        text = render_text(messages[code](**values), format_cli_label)
        assert phrase in text, f"{code}: {text}"
        assert not any(leak in text for leak in ("Template(", "Setting(", "Command(")), text
