"""Package registries that are laid out as the public ones are. Each has two packages."""

import base64
import hashlib
import io
import json
import tarfile
import zipfile
from urllib.parse import unquote

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from support.origin import Origin

INDEX, OTHER_INDEX = "registry.example.test", "second.example.test"
FILES, STORAGE, CHECKSUMS = "files.example.test", "storage.example.test", "sum.example.test"
PACKAGES = ("first", "second")


def b64(data):
    return base64.b64encode(data).decode()


def sha256(data):
    return hashlib.sha256(data).digest()


def tarball(folder, files):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for name, text in files.items():
            entry = tarfile.TarInfo(f"{folder}/{name}")
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    return packed.getvalue()


def zipped(files):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return packed.getvalue()


class Registry(Origin):
    """Serves `pages`, by host and path. It takes every upload, so only postern can refuse one."""

    def __init__(self, lab, *more_names):
        self.pages = {}
        self.tokens = {}  # By host.
        names = (INDEX, OTHER_INDEX, FILES, STORAGE, CHECKSUMS, *more_names)
        super().__init__(lab, self._answer, names=names)

    def _answer(self, request):
        request.read_body()
        host = request.headers["Host"]
        if host in self.tokens and request.headers["Authorization"] != self.tokens[host]:
            return request.reply("{}", 401)
        if request.command not in ("GET", "HEAD"):
            return request.reply("{}", headers={"Content-Type": "application/json"})
        request.reply(*self.pages.get(host + unquote(request.path), ("{}", 404)))

    def add(self, place, body, kind="application/octet-stream"):
        self.pages[place] = (body, 200, {"Content-Type": kind})

    def add_in_storage(self, place, body):
        signed = f"{STORAGE}/bucket/{sha256(body).hex()}?Expires=1&Signature=a%2Fb%3D"
        self.pages[place] = ("", 302, {"Location": f"https://{signed}"})
        self.add(unquote(signed), body)

    def seen(self, *methods):
        return [one.headers["Host"] + one.target for one in self.requests if one.method in methods]

    def add_npm(self, names, index=INDEX, files=INDEX):
        for name in names:
            manifest = {"name": name, "version": "1.0.0"}
            content = {"package.json": json.dumps(manifest), "index.js": f"console.log('{name}')"}
            place = f"{files}/{name}/-/{name.split('/')[-1]}-1.0.0.tgz"
            self.add_in_storage(place, tarball("package", content))
            versions = {"1.0.0": {**manifest, "dist": {"tarball": f"https://{place}"}}}
            page = {"name": name, "dist-tags": {"latest": "1.0.0"}, "versions": versions}
            self.add(f"{index}/{name}", json.dumps(page), "application/json")

    def add_python(self, names, index=f"{INDEX}/simple", files=FILES):
        listing = "".join(f'<a href="/simple/{name}/">{name}</a>' for name in names)
        self.add(f"{index}/", listing, "text/html")
        for name in names:
            metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n"
            about = {
                "METADATA": metadata,
                "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
                "RECORD": "",
            }
            about = {f"{name}-1.0.dist-info/{file}": text for file, text in about.items()}
            wheel = zipped({f"{name}.py": f"print('{name}')", **about})
            digest, file = sha256(wheel).hex(), f"{name}-1.0-py3-none-any.whl"
            place = f"{files}/packages/{digest[:2]}/{digest[2:]}/{file}"
            self.add(place, wheel)
            self.add(f"{place}.metadata", metadata)
            hashed = f"sha256={sha256(metadata.encode()).hex()}"
            link = (
                f'<a href="https://{place}#sha256={digest}" data-core-metadata="{hashed}" '
                f'data-dist-info-metadata="{hashed}">{file}</a>'
            )
            page = f'<!DOCTYPE html><a href="https://advert.example.test/">Also</a>{link}'
            self.add(f"{index}/{name}/", page, "text/html")

    def add_crates(self, names, index=INDEX, dl=f"{FILES}/crates"):
        settings = {"dl": f"https://{dl}", "api": f"https://{index}"}
        self.add(f"{index}/config.json", json.dumps(settings))
        for name in names:
            manifest = f'[package]\nname = "{name}"\nversion = "1.0.0"\n'
            crate = tarball(f"{name}-1.0.0", {"Cargo.toml": manifest, "src/lib.rs": ""})
            place = dl if "{" in dl else dl + "/{crate}/{version}/download"
            self.add_in_storage(place.format(crate=name, version="1.0.0"), crate)
            line = {"name": name, "vers": "1.0.0", "deps": [], "features": {}, "yanked": False}
            line["cksum"] = sha256(crate).hex()
            self.add(f"{index}/{name[:2]}/{name[2:4]}/{name}", json.dumps(line))

    def add_modules(self):
        """Gives the value of GOSUMDB."""
        records = []
        for name in PACKAGES:
            module = f"code.example.test/{name}"
            manifest = f"module {module}\n"
            files = {"go.mod": manifest, "a.go": f"package {name}\n"}
            files = {f"{module}@v1.0.0/{file}": text for file, text in files.items()}
            self.add(f"{INDEX}/{module}/@v/list", "v1.0.0\n")
            self.add(f"{INDEX}/{module}/@v/v1.0.0.info", '{"Version": "v1.0.0"}')
            self.add(f"{INDEX}/{module}/@v/v1.0.0.mod", manifest)
            self.add_in_storage(f"{INDEX}/{module}/@v/v1.0.0.zip", zipped(files))
            records.append(
                f"{module} v1.0.0 {directory_hash(files)}\n"
                f"{module} v1.0.0/go.mod {directory_hash({'go.mod': manifest})}\n"
            )
        return self._add_checksums(records)

    def _add_checksums(self, records):
        """A signed Merkle tree of two leaves."""
        key = Ed25519PrivateKey.generate()
        public = b"\1" + key.public_key().public_bytes(Encoding.Raw, PublicFormat.Raw)
        key_id = sha256(f"{CHECKSUMS}\n".encode() + public)[:4]
        leaves = b"".join(sha256(b"\0" + record.encode()) for record in records)
        root = sha256(b"\1" + leaves)
        tree = f"go.sum database tree\n2\n{b64(root)}\n"
        note = f"{tree}\n— {CHECKSUMS} {b64(key_id + key.sign(tree.encode()))}\n"
        self.add(f"{CHECKSUMS}/tile/8/0/000.p/2", leaves)
        for number, record in enumerate(records):
            module = record.split()[0]
            self.add(f"{CHECKSUMS}/lookup/{module}@v1.0.0", f"{number}\n{record}\n{note}")
        return f"{CHECKSUMS}+{key_id.hex()}+{b64(public)}"


def directory_hash(files):
    lines = (f"{sha256(files[name].encode()).hex()}  {name}\n" for name in sorted(files))
    return "h1:" + b64(sha256("".join(lines).encode()))
