"""Documentation sites, added through the admins' panel."""

import gzip
import json
import time

import pytest

from parlour.admin import sites as site_admin
from parlour.storage.privacy import deletion
from parlour.storage.sites import sites
from parlour.web import sitemaps
from tests.bot.admin_steps import change, create, pick, run, stored
from tests.rig.waiting import until
from tests.web.scripts import script
from tests.web.site import article


@pytest.fixture
async def club(stage, site):
    club = await stage.open(web={"allowHosts": [site.host]})
    await create(club)
    club.panel = (await run(club, "agents documents", agent="pirate")).message
    return club


def sitemap(*addresses, kind="url", root="urlset"):
    entries = "".join(f"<{kind}><loc> {address} </loc></{kind}>" for address in addresses)
    return f'<?xml version="1.0"?><{root} xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">{entries}</{root}>'


def publish(site, **pages):
    links = [site.put(f"/docs/{name}", article(name.title(), text)) for name, text in pages.items()]
    site.put("/sitemap.xml", sitemap(*links), "application/xml")


async def add(club, address):
    await change(club, club.panel, "Add a site", address=address)
    return club.panel.text


async def pages(club):
    library = club.bot.app.runtime.libraries
    texts = await library.texts((await stored(club)).library)
    return {name.rpartition("/")[2]: found[0].text for name, found in texts.items()}


async def refresh(club, *, a_day_later=True, is_held=True):
    if a_day_later:
        await club.bot.app.database.write(lambda connection: connection.execute(sites.update().values(read_at=1)))
    await site_admin.refresh_due(club.bot.app.admin, lambda guild_id: is_held)


async def test_a_site_is_read_with_progress_and_cited_with_links(club, site):
    publish(site, gold="<h2 id='where'>Where</h2><p>The gold is under the palm.</p>", rum="<p>Rum is gone.</p>")
    assert "Indexed 2 pages" in await add(club, f"{site.url}/docs")
    assert any("0 of 2 pages" in str(version) for version in club.panel.versions)
    assert "MENU" not in (await pages(club))["gold"]
    await club.slash(club.ann, "agent", club.general, name="pirate")
    script(club.model, [("search_documents", {"query": "gold palm"})], answer="Under the palm [1].")
    answer = await club.ask(club.ann, "Where is the gold?", club.general)
    assert f"[Gold › Where](<{site.url}/docs/gold#where>)" in answer.text


async def test_robots_txt_and_the_address_bound_what_is_read(club, site, other_site):
    inside = [site.put(f"/docs/{name}", article(name, "<p>Text.</p>")) for name in ("open", "private")]
    inside.append(site.put("/docs/moved", status=302, Location="/docs/private"))
    outside = [site.put("/docs-old/a", "x"), other_site.put("/docs/a", "x")]
    part = site.put("/part.xml.gz", gzip.compress(sitemap(*inside, *outside).encode()), "application/gzip")
    index = site.put("/index.xml", sitemap(part, other_site.put("/map.xml"), kind="sitemap", root="sitemapindex"))
    site.put("/robots.txt", f"User-agent: *\nDisallow: /*/priv\nSitemap: {index}", "text/plain")
    assert "robots.txt does not let me" in await add(club, f"{site.url}/docs/")
    assert list(await pages(club)) == ["open"]
    assert not {"/docs/private", "/docs-old/a"} & set(site.paths)
    assert not other_site.requests


@pytest.mark.parametrize("path", ["", "/llms.txt"])
async def test_llms_txt_lists_a_site_without_a_sitemap(club, site, path):
    site.put("/sitemap.xml", "<html>The front page, with [a link](/nothing)</html>")
    site.put("/gold.md", "# Gold\nUnder the palm.", "text/markdown")
    site.put("/llms.txt", "# Docs\n- [Gold](/gold.md): where it is\n", "text/plain")
    await add(club, site.url + path)
    assert await pages(club) == {"gold.md": "# Gold\nUnder the palm."}


async def test_a_site_that_cannot_be_read_is_explained_and_not_kept(club, site, other_site):
    assert "no sitemap or llms.txt" in await add(club, site.url)
    assert "not a public address" in await add(club, other_site.url)
    publish(site, gold="<p>Gold.</p>")
    site.put("/robots.txt", status=503)
    assert "HTTP 503" in await add(club, site.url)
    assert "/docs/gold" not in site.paths and not other_site.requests
    assert "None yet" in club.panel.text


async def test_pages_past_the_limit_are_counted(club, site, monkeypatch):
    monkeypatch.setattr(sitemaps, "MAX_PAGES", 1)
    publish(site, a="<p>A.</p>", b="<p>B.</p>", c="<p>C.</p>")
    assert "left out: 2" in await add(club, site.url)


async def test_the_daily_reading_follows_changes_and_outlasts_an_outage(club, site):
    publish(site, same="<p>Same.</p>", changed="<p>Old.</p>", dropped="<p>Dropped.</p>", flaky="<p>Flaky.</p>")
    await add(club, site.url)
    publish(site, same="<p>Same.</p>", changed="<p>New.</p>", added="<p>Added.</p>", flaky="")
    site.put("/docs/flaky", status=500)
    site.requests.clear()
    await refresh(club, a_day_later=False)
    await refresh(club, is_held=False)
    assert not site.requests

    await refresh(club)
    current = await pages(club)
    assert set(current) == {"same", "changed", "added", "flaky"} and "New." in current["changed"]

    site.put("/sitemap.xml", status=500)
    await refresh(club)
    assert await pages(club) == current
    assert "⚠️" in (await run(club, "agents documents", agent="pirate")).text


async def test_a_reading_that_a_restart_cut_off_is_taken_up_again(club, site):
    publish(site, gold="<p>Gold.</p>")
    await add(club, site.url)
    cut_off = sites.update().values(read_at=None, started_at=time.time())
    await club.bot.app.database.write(lambda connection: connection.execute(cut_off))
    assert "reading a site for this server now" in (await change(club, club.panel, "Add a site", address=site.url)).text
    site.requests.clear()
    await club.open(web={"allowHosts": [site.host]})
    await until(lambda: "/docs/gold" in site.paths)


async def test_deleting_a_site_deletes_its_pages_and_no_files(club, site):
    await change(club, club.panel, "Add files", files=[club.file("map.md", b"The map.")])
    publish(site, gold="<p>Gold.</p>")
    await add(club, site.url)
    await pick(club, club.panel, f"{site.url}/", "Remove a site")
    await club.click(club.admin, club.panel, "Confirm")
    await refresh(club)
    assert list(await pages(club)) == ["map.md"]


async def test_an_exported_agent_brings_the_pages_of_its_site(club, site):
    publish(site, gold="<p>Gold.</p>")
    await add(club, site.url)
    [exported] = (await run(club, "agents export", agent="pirate")).files.values()
    assert list(json.loads(exported)["documents"]) == [f"{site.url}/docs/gold"]


async def test_a_site_goes_with_its_servers_data(club, site):
    publish(site, gold="<p>Gold.</p>")
    await add(club, site.url)
    database = club.bot.app.database
    await deletion.delete_server(database, club.server.id)
    assert not await database.read(lambda connection: connection.execute(sites.select()).all())


async def test_the_operator_can_forbid_sites(stage):
    club = await stage.open(admins={"links": False})
    await create(club)
    assert "Add a site" not in (await run(club, "agents documents", agent="pirate")).buttons


@pytest.mark.parametrize("way", ["copy", "file", "file without the documents"])
async def test_a_copied_or_exported_agent_keeps_its_sites(club, site, way):
    publish(site, gold="<p>Under the palm.</p>" * 50, rum="<p>Rum is gone.</p>")
    await add(club, f"{site.url}/docs")
    if way == "copy":
        await run(club, "agents copy", agent="pirate", name="mate")
    else:
        if way != "file":
            club.discord.upload_limit = 600
        exported = (await run(club, "agents export", agent="pirate")).files["pirate.json"]
        await run(club, "agents import", file=club.file("pirate.json", exported), name="mate")
    publish(site, gold="<p>In the cave.</p>")
    await refresh(club, a_day_later=False)
    mate = (await club.bot.app.servers.agents(club.server.id))["mate"]
    [(name, [page])] = (await club.bot.app.runtime.libraries.texts(mate.library)).items()
    assert name.endswith("/gold")
    assert "In the cave." in page.text


async def test_an_import_says_which_site_it_cannot_take_over(stage):
    club = await stage.open(admins={"links": False})
    file = {"name": "mate", "prompt": "p", "sites": [{"address": "https://docs.example/"}]}
    imported = await run(club, "agents import", file=club.file("a.json", json.dumps(file).encode()))
    assert "Left out: the daily reading of `https://docs.example/`. The operator does not allow" in imported.text
    assert not await club.bot.app.database.read(lambda connection: connection.execute(sites.select()).all())


def publish_versions(site, *linked):
    """As Read the Docs does: the sitemap lists only the front page of each version."""
    targets = [*linked, "index.html#top", "_sources/index.rst.txt", "genindex.html", "search.html?q=a", "../latest/"]
    menu = "".join(f'<a href="{target}">Page</a>' for target in targets)
    site.put("/", status=302, Location="/en/stable/")
    site.put("/en/stable/", article("Welcome", f"<nav>{menu}</nav><p>Hello.</p>"))
    site.put("/en/stable/api.html", article("API", '<p>See <a href="deep/more.html">more</a>.</p>'))
    site.put("/en/stable/deep/more.html", article("More", '<p>Back to <a href="../api.html">the API</a>.</p>'))
    site.put("/sitemap.xml", sitemap(f"{site.url}/en/stable/", f"{site.url}/en/latest/"), "application/xml")


@pytest.mark.parametrize("path", ["/", "/en/stable/", "/sitemap.xml"])
async def test_links_are_followed_where_a_sitemap_lists_only_front_pages(club, site, path):
    publish_versions(site, "api.html", "private.html")
    site.put("/robots.txt", "User-agent: *\nDisallow: /*/private", "text/plain")
    await add(club, site.url + path)
    assert set(await pages(club)) == {"", "api.html", "more.html"}
    inner = [path for path in site.paths if path.startswith("/en/") and not path.endswith(("stable/", ".xml"))]
    assert inner == ["/en/stable/api.html", "/en/stable/deep/more.html"]


async def test_links_are_followed_up_to_the_limit_on_pages(club, site, monkeypatch):
    monkeypatch.setattr(sitemaps, "MAX_PAGES", 2)
    publish_versions(site, "api.html")
    assert "left out: 1" in await add(club, site.url)
    assert "/en/stable/deep/more.html" not in site.paths


async def test_a_page_that_was_found_by_links_outlasts_an_outage_but_not_its_last_link(club, site):
    publish_versions(site, "api.html")
    await add(club, site.url)
    site.put("/en/stable/api.html", status=500)
    await refresh(club)
    assert len(await pages(club)) == 3
    publish_versions(site)
    await refresh(club)
    assert len(await pages(club)) == 1


async def test_a_whole_sitemap_is_trusted_though_the_address_leads_to_one_of_its_pages(club, site):
    publish(site, **{"intro/": '<p>See <a href="draft">a draft</a>.</p>', "usage/": "<p>Use it.</p>"})
    site.put("/", status=302, Location="/docs/intro/")
    assert "Indexed 2 pages" in await add(club, site.url)
    assert "/docs/intro/draft" not in site.paths


async def test_a_page_that_two_sites_list_is_counted_and_outlasts_one_of_them(club, site):
    publish(site, gold="<p>Gold.</p>", rum="<p>Rum.</p>")
    await add(club, f"{site.url}/docs/gold")
    assert "already has from another site: 1." in await add(club, f"{site.url}/docs")
    await pick(club, club.panel, club.panel.options[0], "Remove a site")
    await club.click(club.admin, club.panel, "Confirm")
    await refresh(club, a_day_later=False)
    assert set(await pages(club)) == {"gold", "rum"}


async def test_a_site_with_a_japanese_address_can_be_exported_and_imported(club, site):
    name = "はじめにお読みください" * 4
    publish(site, **{name: "<p>Gold.</p>"})
    assert "Indexed 1 page" in await add(club, f"{site.url}/docs/{name}")
    too_long = await change(club, club.panel, "Add a site", address=f"{site.url}/docs/{name * 6}")
    assert "Give a web address" in too_long.text
    [data] = (await run(club, "agents export", agent="pirate")).files.values()
    assert "Created `pirate 2`" in (await run(club, "agents import", file=club.file("a.json", data))).text
