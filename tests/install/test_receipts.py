from datetime import timedelta

from freezegun import freeze_time

from tower.install import receipts


def test_the_first_backup_and_the_latest_nine_are_kept():
    with freeze_time("2026-03-01") as clock:
        for number in range(12):
            receipts.back_up("/settings.json", str(number).encode())
            clock.tick(timedelta(milliseconds=250))

    backups = sorted(receipts.folder_for("/settings.json").iterdir())

    assert [int(backup.read_text()) for backup in backups] == [0, *range(3, 12)]


def test_a_backup_is_named_after_its_time_in_utc():
    with freeze_time("2026-03-01 14:05:09.027"):
        backup = receipts.back_up("/settings.json", b"{}")

    assert backup.name == "20260301T140509.027Z.bak"
