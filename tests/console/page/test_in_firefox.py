"""The main path, in a second browser."""

from firefox import firefox, until
from selenium.webdriver import Keys


def test_an_investigation(url, tmp_path):
    with firefox(tmp_path) as page:
        page.open(url)
        page.type(f"/lev{Keys.TAB}: error{Keys.ENTER}")
        assert (page.texts("figcaption strong"), page.texts("#levels button")) == (["1,200 events"], ["error 1,200"])
        page.drag(".bar:nth-of-type(11)", ".bar:nth-of-type(20)")
        page.click("#next")
        assert page.texts("#place") == ["51 to 100 of 200"]
        page.click(".opener")
        page.click('#rows [aria-label="Keep only events where host is h3"]')
        page.click('aside [aria-label="Show n as a column"]')
        assert page.texts(".chosen")[:2] == ["1191", "1179"]
        page.click(".opener")
        page.click(".around")
        assert page.texts("#context .chosen") == [str(n) for n in range(1171, 1212)]
        page.type(Keys.ESCAPE)
        page.click('[data-tab="patterns"]')
        assert page.texts("#patterns td")[0] == "50"
        page.click('[data-tab="live"]')
        until(lambda: page.texts("#live .chosen")[:1] == ["3591"])
        page.open(f"{url}/?#q=select count(*), host group by 2 order by 2")
        assert page.texts(".bars div") == ["900"] * 4
        assert page.faults == []
