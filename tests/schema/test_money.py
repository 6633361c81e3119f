"""The server's `lc_monetary` decides how many decimals a `money` column keeps."""

import shutil
import subprocess
import tempfile
from pathlib import Path

import psycopg
import pytest

from headrace.local import system
from headrace.local.postgres import temporary_server
from support.warehouse import Warehouse

AMOUNTS = {
    "is_IS": (["15", "100000000000000000"], ["1.5", "9300000000000000000"]),
    "de_DE": (["1.25", "-1234.50"], ["1.255"]),
    "ar_KW": (["1.255"], ["1.2555", "10000000000000000"]),
}


@pytest.fixture(scope="module")
def server_with_locales(tmp_path_factory):
    if not shutil.which("localedef") or not Path("/usr/share/i18n/locales/ar_KW").exists():
        pytest.skip("needs localedef and the sources of the locales")
    with tempfile.TemporaryDirectory(dir="/tmp") as folder, pytest.MonkeyPatch.context() as patch:
        Path(folder).chmod(0o755)  # The server may run under another account.
        for name in AMOUNTS:
            # Only the currency matters, and the other parts take seconds to compile.
            (source := Path(folder, name)).write_text(
                f'LC_MONETARY\ncopy "{name}"\nEND LC_MONETARY\n'
            )
            compiling = ["localedef", "-c", "-i", source, "-f", "UTF-8", f"{source}.UTF-8"]
            subprocess.run(compiling, capture_output=True, check=False)
        run_as, env = system.run_as, ["env", f"LOCPATH={folder}:/usr/lib/locale"]
        patch.setattr(system, "run_as", lambda who, args, **more: run_as(who, env + args, **more))
        with temporary_server(tmp_path_factory.mktemp("postgres"), {"fsync": "off"}) as server:
            patch.undo()
            yield server


@pytest.fixture(params=AMOUNTS)
def locale(request):
    return request.param


@pytest.fixture
def pg(server_with_locales, locale, tmp_path):
    dsn = psycopg.conninfo.make_conninfo(
        server_with_locales.dsn(), options=f"-c lc_monetary={locale}.UTF-8"
    )
    with psycopg.connect(dsn, autocommit=True) as connection:
        (warehouse := Warehouse(dsn, connection, tmp_path)).reset()
        yield warehouse


@pytest.mark.parametrize("column", ["money", "price", None])
def test_an_amount_is_stored_exactly_or_its_row_is_bad(pg, locale, column):
    fits, misfits = AMOUNTS[locale]
    if column:
        pg.sql(f"create domain price as money; create table t (v {column})")
    records = [{"v": amount} for amount in fits + misfits]
    report = pg.load(records, max_rejects="100%", types={} if column else {"v": "money"})
    assert [v for (v,) in pg.sql("select v::numeric::text from t")] == fits
    assert report.rows_rejected == len(misfits)


@pytest.mark.parametrize("locale", ["ar_KW"])
def test_so_is_one_in_an_array(pg, locale):
    fits, misfits = AMOUNTS[locale]
    pg.sql("create table t (v money[])")
    pg.load([{"v": f"{{{amount}}}"} for amount in fits + misfits], max_rejects="100%")
    assert [v for (v,) in pg.sql("select v[1]::numeric::text from t")] == fits


@pytest.mark.parametrize("locale", ["de_DE"])
@pytest.mark.parametrize(("column", "value"), [("money[]", "{1.25}"), ("offer", "(a,1.25)")])
def test_an_amount_inside_a_value_is_not_read_by_a_decimal_comma(pg, column, value):
    pg.sql(f"create type offer as (name text, price money); create table t (v {column})")
    assert "lc_monetary" in pg.refusal([{"v": value}])
