"""Downloads, checks and crops the faces of FaceScrub's lists."""

import hashlib
import http.client
import time
import urllib.error
import urllib.parse
import urllib.request
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from filelock import FileLock

from r3cgan_tf.data import images, tones
from r3cgan_tf.data.public.facescrub_lists import Face
from r3cgan_tf.errors import UserError
from r3cgan_tf.support import files
from r3cgan_tf.support.progress import progress_bar, tell

FACES = "facescrub_faces"
CONNECTIONS = 16
SILENCE_SECONDS = 10.0
TOTAL_SECONDS = 30.0
MAX_BYTES = 20 << 20
RETRY_PAUSES = (30.0, 120.0)  # in seconds, before each further round of the silent links
_FAILURES_THAT_MEAN_OFFLINE = 1000  # in a row

SAVED, DEAD, SILENT, CHANGED, TOO_LARGE, UNUSABLE = (
    "saved",
    "dead links",
    "links that were busy or silent",
    "changed files",
    "files over the size limit",
    "unusable images",
)


class _Failed(Exception):
    """Holds the outcome."""


class _Redirects(urllib.request.HTTPRedirectHandler):
    def redirect_request(self, req: Any, fp: Any, *args: Any, **options: Any) -> Any:
        fp.close()  # or urllib reads the whole body, however long
        return super().redirect_request(req, fp, *args, **options)


def _web_opener() -> urllib.request.OpenerDirector:
    """Unlike urllib's default, it opens no file: or ftp: address, after a redirect either."""
    opener = urllib.request.OpenerDirector()
    opener.addheaders = [("User-Agent", "r3cgan")]
    for handler in (
        urllib.request.HTTPHandler(),
        urllib.request.HTTPSHandler(),
        urllib.request.HTTPErrorProcessor(),
        urllib.request.HTTPDefaultErrorHandler(),
        urllib.request.UnknownHandler(),
        urllib.request.ProxyHandler(),
        _Redirects(),
    ):
        opener.add_handler(handler)
    return opener


def _fetch(opener: urllib.request.OpenerDirector, url: str) -> bytes:
    if not url.lower().startswith(("http://", "https://")):
        raise _Failed(DEAD)
    deadline, content = time.monotonic() + TOTAL_SECONDS, bytearray()
    try:
        address = urllib.parse.quote(url, safe="%/:=&?~#+!$,;'@()*[]")
        with opener.open(address, timeout=SILENCE_SECONDS) as response:
            while piece := response.read1(1 << 16):
                content += piece
                if len(content) > MAX_BYTES:
                    raise _Failed(TOO_LARGE)
                if time.monotonic() > deadline:
                    raise _Failed(SILENT)
    except urllib.error.HTTPError as error:
        raise _Failed(SILENT if error.code >= 500 or error.code in (408, 429) else DEAD) from None
    except ValueError, http.client.InvalidURL:
        raise _Failed(DEAD) from None
    except OSError, http.client.HTTPException:
        raise _Failed(SILENT) from None
    return bytes(content)


def _save_crop(content: bytes, face: Face, path: Path) -> None:
    if hashlib.sha256(content).hexdigest() != face.sha256:
        raise _Failed(CHANGED)
    try:
        photo = images.open_image(content)
        left, top, right, bottom = face.box
        box = max(left, 0), max(top, 0), min(right, photo.width), min(bottom, photo.height)
        crop = images.as_picture(photo.crop(box))
        square = tones.to_image(images.fit(crop, min(box[2] - box[0], box[3] - box[1], 256), 3))
        square.getpixel((0, 0))  # fails if the box was empty
    except Exception:  # Pillow's parsers raise many kinds
        raise _Failed(UNUSABLE) from None
    path.parent.mkdir(exist_ok=True)
    with files.replacing(path) as file:
        square.save(file, "PNG", compress_level=1)


def _obtain(opener: urllib.request.OpenerDirector, face: Face, home: Path) -> str:
    """The outcome for one face. A final failure leaves a mark, so that a resume passes it."""
    key = hashlib.sha256(ascii(face[1:]).encode()).hexdigest()[:20]
    path = home / files.safe_name(face.name.replace(" ", "_")) / f"{key}.png"
    mark = home / ".failed" / key
    if path.exists():
        return SAVED
    if mark.exists():
        return mark.read_text() or DEAD
    try:
        _save_crop(_fetch(opener, face.url), face, path)
    except _Failed as failure:
        if str(failure) != SILENT:
            mark.write_text(str(failure))
        return str(failure)
    return SAVED


def _round(faces: list[Face], home: Path, *, may_be_offline: bool) -> dict[Face, str]:
    opener, pool, outcomes = _web_opener(), ThreadPoolExecutor(CONNECTIONS), {}
    silent_in_a_row = 0
    try:
        with progress_bar("Downloading faces", total=len(faces)) as bar:
            found = pool.map(lambda face: _obtain(opener, face, home), faces)
            for face, outcome in zip(faces, found, strict=True):
                outcomes[face] = outcome
                silent_in_a_row = silent_in_a_row + 1 if outcome == SILENT else 0
                if may_be_offline and silent_in_a_row == _FAILURES_THAT_MEAN_OFFLINE:
                    raise UserError("The network seems down. Run this again to go on.")
                bar.update()
    finally:
        pool.shutdown(cancel_futures=True)
    return outcomes


def download(faces: list[Face], folder: Path, *, again: bool = False) -> None:
    """Fills `folder`/facescrub_faces, which appears only once every link has been tried.

    If it is there, only `again` does anything: it tries the links that were silent.
    """
    final = folder / FACES
    with FileLock(folder / ".downloading.lock"):
        if final.exists() and not again:
            return
        home = final if final.exists() else folder / ".downloading"
        (home / ".failed").mkdir(parents=True, exist_ok=True)
        outcomes = _round(faces, home, may_be_offline=True)
        for pause in RETRY_PAUSES:
            if silent := [face for face, outcome in outcomes.items() if outcome == SILENT]:
                tell(f"Trying {len(silent):,} links again in {pause:.0f} s.")
                time.sleep(pause)
                outcomes |= _round(silent, home, may_be_offline=False)
        totals = Counter(outcomes.values())
        counts = ", ".join(f"{count:,} {outcome}" for outcome, count in totals.most_common())
        if not totals[SAVED]:
            raise UserError(f"No face could be downloaded: {counts}. Check the network.")
        later = " `inspect --retry_downloads` tries the silent ones again." * bool(totals[SILENT])
        tell(f"Of {len(faces):,} faces: {counts}.{later}")
        home.rename(final)
