import openpyxl
import pytest

from lymphofit.counts import read_experiment


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    return tmp_path_factory.mktemp("counts")


@pytest.fixture(scope="module")
def write_csv(directory):
    def write_text(text):
        (directory / "counts.csv").write_bytes(text.encode())
        return directory / "counts.csv"

    return write_text


@pytest.fixture(scope="module")
def read_as_csv(write_csv):
    """Return a function that reads a DataFrame as an experiment, by way of a CSV file."""
    return lambda table: read_experiment(write_csv(table.to_csv(index=False)))


@pytest.fixture(scope="module")
def write_workbook(directory):
    def write_worksheets(rows_by_name):
        workbook = openpyxl.Workbook()
        workbook.remove(workbook.active)
        for name, rows in rows_by_name.items():
            worksheet = workbook.create_sheet(name)
            for row in rows:
                worksheet.append(row)
        workbook.save(directory / "book.xlsx")
        return directory / "book.xlsx"

    return write_worksheets
