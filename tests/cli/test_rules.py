def test_the_total_is_shown_with_its_limit(scratch):
    scratch.write(".tower/rules.md", "Never force-push.")

    output = scratch.tower("rules").stdout

    assert output.endswith("The model gets 17 characters, in 1 part. The limit is 30,000.\n")


def test_with_no_rules_it_says_where_to_write_them(scratch):
    output = scratch.tower("rules").stdout

    assert str(scratch.project / ".tower/rules.md") in output
    assert str(scratch.home / ".config/tower/rules.md") in output


def test_with_rules_turned_off_it_says_how_to_turn_them_on(scratch):
    scratch.write(scratch.home / ".config/tower/config.json", {"rules.enabled": False})

    assert "tower config set rules.enabled true" in scratch.tower("rules").stdout
