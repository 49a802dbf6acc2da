"""Data by name, downloaded from a server on loopback."""

import hashlib
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

import catcore
from catcore.arguments import as_mixture
from catcore.io import published
from catcore.io.mixtures import format_phylobayes_mixture

UDM = "udm_hogenom_0064_lclr_pb.txt"


@pytest.fixture
def server(tmp_path, monkeypatch):
    """Serves its `files` by their last name, and notes each path that is `asked` for."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            served.asked.append(self.path)
            content = served.files.get(self.path.rpartition("/")[2])
            self.send_response(404 if content is None else 200)
            self.end_headers()
            self.wfile.write(content or b"")

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as served:
        served.files, served.asked = {}, []
        monkeypatch.setenv("CATCORE_MIRROR", f"http://127.0.0.1:{served.server_port}/")
        monkeypatch.setenv("CATCORE_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.chdir(tmp_path)
        threading.Thread(target=served.serve_forever, args=[0.01]).start()
        yield served
        served.shutdown()


@pytest.fixture
def stand_in(tmp_path, monkeypatch):
    """A mixture of our own, listed as the published file."""
    content = "".join(format_phylobayes_mixture(as_mixture("C10"))).encode()
    (tmp_path / "sums").write_text(f"{hashlib.sha256(content).hexdigest()}  {UDM}\n")
    monkeypatch.setattr(published, "_CHECKSUMS", tmp_path / "sums")
    return content


def test_a_name_is_downloaded_once_from_the_pinned_commit(server, stand_in):
    server.files[UDM] = stand_in
    assert catcore.parse_model("lg+udm64lclr+G4").name == "LG+UDM0064LCLR+G4"
    found = catcore.simulate(farris=(1, 0.1), sites=5, profiles="UDM0064LCLR-hogenom")
    assert found.summary()["components"] == 10
    commit = "b2557e620fa8215697feda85e402863e05e325f2"
    assert server.asked == [f"/dschrempf/EDCluster/{commit}/Distributions/hogenom/{UDM}"]


def test_a_wrong_or_missing_download_is_refused_and_can_be_saved_by_hand(
    server, stand_in, tmp_path
):
    with pytest.raises(catcore.InputError, match=f"cache/{UDM} is missing.*by hand"):
        as_mixture("UDM0064LCLR")
    server.files[UDM] = stand_in[:-2]
    with pytest.raises(catcore.InputError, match="checksum is wrong"):
        as_mixture("UDM0064LCLR")
    assert not list((tmp_path / "cache").iterdir())
    (tmp_path / "cache" / UDM).write_bytes(stand_in)
    assert as_mixture("UDM0064LCLR").components == 10
    assert len(server.asked) == 2


def test_a_name_gives_its_database_size_and_transform(server):
    with pytest.raises(catcore.InputError, match="download failed"):
        catcore.published_file("udm-4096-none-hssp")
    assert server.asked[0].endswith("/hssp/udm_hssp_4096_none_pb.txt")
    for name in ("UDM4096CLR-both", "UDM0064", "UDM0065CLR", "yeast"):
        with pytest.raises(catcore.InputError, match=r"not published|not among|neither"):
            catcore.published_file(name)
    assert len(server.asked) == 1


def test_the_real_files_pass_their_checksums(server, shared_data):
    server.files[UDM] = (shared_data / "udm" / UDM).read_bytes()
    for name in ("microsporidia", "nematode"):
        server.files[f"{name}.phy"] = (shared_data / name / "alignment.phy").read_bytes()
    nexus = catcore.read_mixture(shared_data / "udm/udm_hogenom_0064_lclr_iqtree.nex")
    assert as_mixture("UDM0064LCLR").profiles == pytest.approx(nexus.profiles)
    assert catcore.read_alignment("Microsporidia").taxa == 40
    assert catcore.read_alignment("nematoda").taxa == 37
    packed = shared_data / "udm/udm_hogenom_4096_lclr_pb.txt.gz"
    assert catcore.simulate(farris=(1, 1), sites=5, profiles=packed).summary()["components"] == 4096


def test_a_file_of_that_name_comes_first(server, tmp_path, small):
    (tmp_path / "nematoda").write_bytes(small.read_bytes())
    assert catcore.read_alignment("nematoda").taxa == 7
    assert not server.asked
