def test_a_new_home_has_nothing_to_report(box):
    status = box.json("status")
    assert status["home"] == str(box.state_home)
    assert status["database"]["path"] == str(box.database)
    assert status["agents"]["running"] == status["live_entries"] == status["recent_errors"] == 0
    assert status["open_breakers"] == []


def test_it_counts_running_agents_and_what_they_have_yet_to_read(box, state):
    reader, idler, leaver = (box.session(inline=True) for _ in range(3))
    idler.stop()
    state.publish("Schema v7 is live")
    state.retract(state.publish("Never mind").id)
    reader.prompt()
    leaver.end()
    shown = box.cli("status").stdout
    assert "2 running: 1 working, 1 idle" in shown
    assert "1 live" in shown
    assert "1 pending, 0 lost" in shown


def test_it_counts_a_delivery_that_was_dropped_three_times(box, state):
    agent = box.session(inline=True)
    state.publish("Schema v7 is live")
    for _ in range(3):
        assert agent.batch(accepted=False)
        agent.log("assistant")
    assert box.json("status")["deliveries"] == {"pending": 0, "lost": 1}


def test_a_damaged_database_is_one_line_with_the_remedy(box):
    box.write(box.database, b"not a database" * 100)
    done = box.cli("status", check=False)
    assert done.returncode == 1
    assert done.stderr.count("\n") == 1 and "doctor --fix" in done.stderr
