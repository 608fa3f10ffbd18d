import pytest

from ubss import registry


@pytest.mark.parametrize("table", [registry.RECOVERY, registry.IDENTIFICATION], ids=["r", "i"])
def test_records_declare_what_their_functions_take(table):
    for record in table.values():
        read = registry.declare(record.function)
        assert {*record.takes, *record.options} == {*read.takes, *read.options}, record.name
        assert record.purpose
