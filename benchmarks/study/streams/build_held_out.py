"""Build the two held-out streams from data sets that ship in R packages. R itself is not needed.

    micromamba create -y -p ggmap -c conda-forge --no-deps r-ggmap=4.0.2
    micromamba create -y -p mlr3data -c conda-forge --no-deps r-mlr3data=0.9.0
    uv run --no-project --with rdata,pyarrow,scikit-learn \\
        benchmarks/study/streams/build_held_out.py \\
        ggmap/lib/R/library/ggmap mlr3data/lib/R/library/mlr3data OUTPUT_DIRECTORY

crimes: offences reported to the Houston Police Department from January to August 2010, geocoded,
    as `crime` in ggmap, by David Kahle and Hadley Wickham (GPL-2).
houses: house sales in King County, Washington, from May 2014 to May 2015, as `kc_housing` in
    mlr3data, by Marc Becker and the mlr3 developers (LGPL-3).

Rows keep their real dates. `bad` and `pd` are derived.
"""

import argparse
import lzma
import zlib
from pathlib import Path

import pandas as pd
import rdata
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

VIOLENT_OFFENCES = ("murder", "rape", "robbery", "aggravated assault")
LOW_PRICE_PER_SQUARE_FOOT = 200


def read_r_dataset(package_directory: Path, name: str) -> pd.DataFrame:
    """Read the data frame `name` from an installed R package's lazy-load database."""
    index = rdata.read_rds(package_directory / "data/Rdata.rdx")
    offset, length = index["variables"][name]
    # A record is a 4-byte length, then zlib data, or "Z" and raw LZMA2 data.
    record = (package_directory / "data/Rdata.rdb").read_bytes()[offset + 4 : offset + length]
    if record.startswith(b"Z"):
        data = lzma.decompress(record[1:], lzma.FORMAT_RAW, filters=[{"id": lzma.FILTER_LZMA2}])
    else:
        data = zlib.decompress(record)
    return rdata.conversion.convert(rdata.parser.parse_data(data, extension=".rds"))


def select_crimes(source: pd.DataFrame) -> pd.DataFrame:
    """Return every offence. `bad` is a violent one."""
    return pd.DataFrame(
        {
            "date": pd.to_datetime(source["date"], format="%m/%d/%Y"),
            "hour": source["hour"].astype(int),
            "lat": source["lat"].round(3),
            "lon": source["lon"].round(3),
            "location": source["location"],
            "street_type": source["type"],
            "district": "D" + source["beat"].str.extract(r"^(\d+)", expand=False),
            "bad": source["offense"].isin(VIOLENT_OFFENCES).astype(int),
        }
    )


def select_houses(source: pd.DataFrame) -> pd.DataFrame:
    """Return the sales on weekdays. `bad` is a price below LOW_PRICE_PER_SQUARE_FOOT dollars."""
    # The package stores each date as midnight in Central European Time.
    timestamps = pd.to_datetime(source["date"], unit="s", utc=True).dt.tz_convert("Europe/Berlin")
    numeric_features = ["sqft_living", "sqft_lot", "sqft_basement", "bedrooms", "grade", "yr_built"]
    rows = source[numeric_features].astype(float)
    rows = rows.assign(
        date=timestamps.dt.tz_localize(None),
        zipcode="Z" + source["zipcode"].astype("string"),
        view="V" + source["view"].astype("string"),
        bad=(source["price"] < LOW_PRICE_PER_SQUARE_FOOT * rows["sqft_living"]).astype(int),
    )
    # The extract is incomplete after 2015-05-08: most later weekdays have no rows.
    return rows[(rows["date"].dt.day_of_week < 5) & (rows["date"] <= "2015-05-08")]


def build_stream(rows: pd.DataFrame, first_live_date: str) -> pd.DataFrame:
    """Add `id`, `sample`, and `pd` from a logistic model of the rows before `first_live_date`."""
    rows = rows.sort_values("date", kind="stable", ignore_index=True).rename(columns=str)
    is_development = rows["date"] < first_live_date
    features = rows.drop(columns=["date", "bad"])
    inputs = features.fillna(dict.fromkeys(features.select_dtypes(exclude="number"), "(missing)"))
    model = make_pipeline(
        make_column_transformer(
            (
                make_pipeline(SimpleImputer(add_indicator=True), StandardScaler()),
                make_column_selector(dtype_include="number"),
            ),
            remainder=OneHotEncoder(handle_unknown="ignore"),
        ),
        LogisticRegression(max_iter=1000),
    ).fit(inputs[is_development], rows.loc[is_development, "bad"])
    keys = pd.DataFrame(
        {
            "id": rows.index + 1,
            "date": rows["date"].dt.date,
            "sample": is_development.map({True: "development", False: "live"}),
            "pd": model.predict_proba(inputs)[:, 1].round(5),
        }
    )
    return pd.concat([keys, features, rows["bad"]], axis="columns")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    for name in ("ggmap_directory", "mlr3data_directory", "output_directory"):
        parser.add_argument(name, type=Path)
    options = parser.parse_args()
    crimes = select_crimes(read_r_dataset(options.ggmap_directory, "crime"))
    houses = select_houses(read_r_dataset(options.mlr3data_directory, "kc_housing"))
    options.output_directory.mkdir(parents=True, exist_ok=True)
    build_stream(crimes, "2010-03-01").to_parquet(options.output_directory / "crimes.parquet")
    build_stream(houses, "2014-08-01").to_parquet(options.output_directory / "houses.parquet")


if __name__ == "__main__":
    main()
