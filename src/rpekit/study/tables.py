"""A comparison's tables, as R and Prism each want them."""

import re

import pandas as pd

from rpekit.study.comparison import Comparison

_TAB_LENGTH = 31  # Excel's limit


def tidy_tables(comparison: Comparison) -> dict[str, pd.DataFrame]:
    """One value to a row. The factor's values are in `group`, whatever the sheet calls it."""
    return {
        "effects": comparison.effects,
        "animals": comparison.animals,
        "images": comparison.images[
            ["feature", "zone", "group", "animal", "image", "value", "weight", "n_cells"]
        ],
    }


def wide_tables(comparison: Comparison) -> dict[str, pd.DataFrame]:
    """A table for each feature, with a row for each animal, to paste into Prism.

    Groups get a column for each zone and group (a Column table), where pairs share a row. A trend gets an X
    column and a Y column for each zone (an XY table).
    """
    design, tables = comparison.design, {}
    for name, (_, rows) in zip(
        short_names(comparison), comparison.animals.groupby("feature", sort=False), strict=True
    ):
        zones = rows["zone"].unique()
        if design.trend:
            table = rows.pivot(index=["animal", "group"], columns="zone", values="value")[zones]
            table = table.sort_index(level="group").rename_axis(["animal", design.factor])
        else:
            table = rows.pivot(index="animal", columns=["zone", "group"], values="value")
            table = table[
                [(zone, group) for zone in zones for group in design.levels if (zone, group) in table]
            ]
            table.columns = [f"{zone}: {group}" if len(zones) > 1 else group for zone, group in table.columns]
            table = table.loc[table.isna().sort_values(list(table.columns), kind="stable").index]
        tables[name] = table.reset_index(allow_duplicates=True)
    return tables


def short_names(comparison: Comparison) -> list[str]:
    """For each feature, a distinct name that is safe for a file or a spreadsheet's tab."""
    names: list[str] = []
    for number, feature in enumerate(comparison.animals["feature"].unique(), 1):
        name = re.sub(r"\W", "_", feature.lower())
        name = name.removeprefix("mean_") if len(name) > _TAB_LENGTH else name
        if len(name) > _TAB_LENGTH or name in names:
            name = f"{name[:14]}_{name[-12:]}_{number}"
        names.append(name)
    return names
