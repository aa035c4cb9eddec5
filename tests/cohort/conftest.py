import json

import pandas as pd
import pytest

from fdnn_neuro import load_cohort


@pytest.fixture
def load(tmp_path):
    """Return a function that writes a table and files, and loads them. Images are left empty."""

    def write_and_load(columns, files=(), **options):
        for name in files:
            content = files[name] if isinstance(files, dict) else ""
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(
                content if isinstance(content, str) else json.dumps(content)
            )
        pd.DataFrame(columns).to_csv(tmp_path / "participants.tsv", sep="\t", index=False)
        return load_cohort(tmp_path / "participants.tsv", **options)

    return write_and_load
