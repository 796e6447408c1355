from lab import demo


def test_the_demo_shows_what_it_says(lab, capsys):
    demo.demonstrate(lab)
    said = capsys.readouterr().out
    seen = said.partition("All that the origins saw\n")[2].partition("\n\n")[0]
    assert [line.split()[1:] for line in seen.splitlines()] == [
        ["api.example.test/repos/acme/app/issues", "Bearer", "the-real-token"],
        ["models.example.test/v1/chat/completions", "Bearer", "the-real-model-key"],
        ["crm.example.test/customers/7", "-"],
    ]
    assert "the-real" not in said.replace(seen, "")
