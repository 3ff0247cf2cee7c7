"""What tables and JSON files say of each image."""

import json
import unicodedata

import pytest
from helpers import labels, load, reading, write_marked, write_tree

from r3cgan_tf import UserError

CLEAN = "file,class\nimg/1.png,chat noir\nimg/2.png,é\nimg/3.png,\n"


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode(),
        CLEAN.replace(",", ";").replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.replace("\n", "\r").encode(),
        CLEAN.replace(",", " , ").replace("\n", " \n,\n\n").encode(),
        ("My labels, May\n\n" + CLEAN).encode(),
        ("sep=;\n" + CLEAN.replace(",", ";")).encode(),
        CLEAN.partition("\n")[2].encode(),
        CLEAN.replace(" ", "\N{NO-BREAK SPACE}").encode(),
        CLEAN.replace("img/", "C:\\Users\\me\\data\\img\\").encode(),
        CLEAN.replace("img/", "").replace("png", "PNG").encode(),
        CLEAN.replace("img/", "").replace(".png", "").encode(),
        unicodedata.normalize("NFD", CLEAN).encode(),
        ',Label,Note,File\n1,"chat noir",x,./img/1.png\n2,é,y,img/2.png\n3,NA,,img/3.png'.encode(),
    ],
)
def test_a_table_of_labels_however_it_was_saved(tmp_path, content):
    write_tree(tmp_path, *(f"img/{i}.png" for i in range(1, 5)))
    (tmp_path / "labels.csv").write_bytes(content)
    data = load(tmp_path)
    assert list(labels(data, data.train).values()) == ["chat noir", "é", None, None]
    assert not data.skipped


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.encode("cp1252"), "line 3, is not UTF-8"),
        (b"img/1.png,a\nimg/2.png,b\nimg/1.png,b", "line 3.*earlier line"),
        (b"img/1.png,a\n2.png,b", "line 2.*may be img/2.png or more/2.png"),
        (b"img/1.png,a,x\nimg/2.png,b,y", "which column"),
        (b"file,class\nimg/1.png,a, b\nimg/2.png,c", "line 2, has more cells"),
        (b'img/1.png,"a\nimg/2.png,b\nimg/3.png,c\n', "quote"),
        (b"other.png,a\n", "No row"),
        (b"img/1.png,cat\nimg/2.png,cat.\n", "differ only"),
    ],
)
def test_an_ambiguous_table_is_named(tmp_path, content, message):
    write_tree(tmp_path, "img/1.png", "img/2.png", "img/3.png", "more/2.png")
    (tmp_path / "labels.csv").write_bytes(content)
    with pytest.raises(UserError, match=message):
        load(tmp_path)


def test_a_table_keeps_the_test_split_and_reports_missing_files(tmp_path):
    write_tree(tmp_path, "1.png", "2.png", "test/3.png", "test/4.png")
    (tmp_path / "mine.csv").write_text("lost.png,1\n1.png,1.0\n2.png,'=1+1\ntest/3.png,1\n")
    data = load(tmp_path / "mine.csv")
    assert labels(data, data.train) == {"1.png": "1", "2.png": "=1+1"}
    assert labels(data, data.test) == {"test/3.png": "1"}
    assert [each.file for each in data.skipped] == ["lost.png", "test/4.png"]


def studio(file, *choices):
    done = [{"result": [{"value": {"choices": list(choices)}}]}] if choices else []
    return {"id": 1, "data": {"image": f"/data/upload/4/0a1b2c3d-{file}"}, "annotations": done}


AB = "1.png=a 2.png=b 3.png=?"
HELD = "i/1.png=a i/2.png=b i/3.png=a:test i/4.png=b:val"
CASES = {
    "split column": (
        HELD,
        {"x.csv": "set,file,class|Train,1.png,a|,2.png,b|TEST,3.png,a|dev,4.png,b"},
    ),
    "no header": (HELD, {"labels.csv": "train,1.png,a|train,2.png,b|test,3.png,a|val,4.png,b"}),
    "usage": (
        "1.png=a 2.png=b 3.png=a:test",
        {"x.csv": "id,label,Usage|1,a,Training|2,b,Training|3,a,PublicTest"},
    ),
    "is_valid": (
        "1.png=a 2.png=b 3.png=a:test",
        {"labels.csv": "path,label,is_valid|1.png,a,False|2.png,b,False|3.png,a,True"},
    ),
    "splits alone": (
        "a/1.png=a b/2.png=b b/3.png=b:test",
        {"meta.csv": "file,split,width|a/1.png,train,7|b/2.png,train,8|b/3.png,test,9"},
    ),
    "lists": (
        "i/a/1.png=a i/b/2.png=b i/b/3.png=b:test",
        {"meta/train.txt": "a/1|b/2", "meta/test.txt": "b/3"},
    ),
    "lists with numbers": (
        "a/1.png=a b/2.png=b b/3.png=b:test a/4.png=a:test",
        {"train.txt": "a/1.png 0|b/2.png 1", "val.txt": "b/3.png 1|a/4.png 0"},
    ),
    "a competition": (
        "i/1.png=a i/2.png=b i/3.png=a i/4.png=b i/5.png=x",
        {
            "train.csv": "id,breed|1,a|2,b|3,a|4,b",
            "test.csv": "id|5",
            "sample_submission.csv": "id,label|5,a",
        },
    ),
    "bare names in two splits": (
        "train/1.png=a train/2.png=b test/1.png=b:test",
        {"train.csv": "file,label|1.png,a|2.png,b", "test.csv": "file,label|1.png,b"},
    ),
    "metadata": (
        "train/1.png=a train/2.png=b test/1.png=b:test",
        {
            "train/metadata.csv": "file_name,label|1.png,a|2.png,b",
            "test/metadata.jsonl": '{"file_name": "1.png", "label": "b"}',
        },
    ),
    "annotations": (
        "train/a/images/1.png=a train/b/images/2.png=b val/images/3.png=b:test",
        {"val/val_annotations.txt": "3.png\tb\t0\t4", "train/a/a_boxes.txt": "1.png\t0\t4\t5\t6"},
    ),
    "shards": (
        "00000/1.png=0 00000/2.png=1 00001/3.png=0 00001/4.png=?",
        {"dataset.json": {"labels": [["00000/1.png", 0], ["00000/2.png", 1], ["00001/3.png", 0]]}},
    ),
    "named numbers": (AB, {"labels.json": {"classes": ["a", "b"], "labels": {"1": 0, "2": 1}}}),
    "a mapping": (AB, {"x.json": {"1.png": "a", "2.png": "b", "3.png": None}}),
    "studio json": (
        "p/my~1.png=a p/2.png=b p/3.png=?",
        {"export.json": [studio("my_1.png", "a"), studio("2.png", "b"), studio("3.png")]},
    ),
    "studio csv": (
        "p/1.png=a p/2.png=b",
        {
            "e.csv": "id,choice,image|2,a,/data/upload/1/00c0ffee-1.png|"
            "1,b,/data/local-files/?d=p/2.png"
        },
    ),
    "one-hot": (
        AB,
        {"_classes.csv": "filename, a, b, Unlabeled|1.png,1,0,0|2.png,0,1.0,0|3.png,0,0,1"},
    ),
    "one-hot and more": (
        "1.png=a 2.png=b 3.png=c",
        {"x.csv": "id,a,b,c,note|1,1E+00,0,0,p|2,0,1,0,q|3,0,0,1,p"},
    ),
    "an id and a name": (AB, {"x.csv": "file,class_id,class_name|1.png,0,a|2.png,1,b"}),
    "row numbers": ("1.png=? 2.png=a 3.png=b", {"labels.csv": ",name,label|1,2,a|2,3,b"}),
    "named row numbers": ("1.png=? 2.png=b 3.png=a", {"labels.csv": "n,scan,label|1,3,a|2,2,b"}),
    "an id beside files": ("1.png=b 2.png=a", {"labels.csv": "id,image,label|1,2,a|2,1,b"}),
    "lost zeros": ("001.png=a 010.png=b", {"labels.csv": "id,label|1,a|10.0,b"}),
    "floats": (
        "1.png=0 2.png=1 3.png=?",
        {"labels.csv": "file;label|1.png;0,0|2.png;1.0|3.png;-1.0"},
    ),
    "255": ("1.png=0 2.png=1 3.png=?", {"labels.csv": "file,label|1.png,0|2.png,1|3.png,255"}),
    "255 as a class": ("1.png=0 2.png=255", {"labels.csv": "file,label|1.png,0|2.png,255"}),
    "partial": (
        "a/1.png=a a/2.png=b a/5.png=a b/3.png=b 4.png=a",
        {"labels.csv": "file,label|a/2.png,b|4.png,a|a/5.png,"},
    ),
    "a new class": ("a/1.png=a b/2.png=b unlabelled/3.png=c", {"labels.csv": "3.png,c"}),
    "batches": (
        "mon/1.png=a mon/2.png=b mon/3.png=? tue/4.png=?",
        {"labels.csv": "1.png,a|2.png,b"},
    ),
}


def write_files(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(exist_ok=True)
        text = content.replace("|", "\n") if isinstance(content, str) else json.dumps(content)
        (root / name).write_text(text)


@pytest.mark.parametrize("name", CASES)
def test_what_other_tools_export(tmp_path, name):
    expected = write_marked(tmp_path, CASES[name][0])
    write_files(tmp_path, CASES[name][1])
    assert reading(load(tmp_path)) == expected


def test_a_table_that_is_named_still_keeps_its_neighbours_test_images_out(tmp_path):
    expected = write_marked(tmp_path, "1.png=a 2.png=b 3.png=x")
    write_files(tmp_path, {"train.csv": "id,y|1,a|2,b", "test.csv": "id|3", "old.csv": "1.png,b"})
    data = load(tmp_path / "train.csv", class_column="y")
    assert reading(data) == expected and "old.csv" in dict(data.skipped)


def test_what_is_not_used_is_named(tmp_path):
    expected = write_marked(tmp_path, "a/1.png=a b/2.png=b 3.png=?")
    files = {
        "captions.csv": "file,text|a/1.png,one thing|b/2.png,another",
        "predictions.csv": "file,label,confidence|3.png,a,0.9",
        "test_results.csv": "epoch,loss|1,0.7|2,0.4",
        "coco.json": {"images": [{"file_name": "3.png"}], "annotations": []},
        "a/1.json": {"shapes": []},
        **dict.fromkeys(("labels.xlsx", "y.npy", "scan.dcm", "prices.csv"), "1,5"),
    }
    write_files(tmp_path, files | {"prices.csv": "tea,5"})
    data = load(tmp_path)
    assert reading(data) == expected and {each.file for each in data.skipped} == set(files)


@pytest.mark.parametrize(
    ("layout", "table", "message", "flags"),
    [
        (AB, "file,p,q|1.png,a,x|2.png,b,y", "'p' or 'q'.*--class_column", {"class_column": "P"}),
        (AB, "file,a,b,c|1.png,1,0,1|2.png,0,1,1", "several classes", {"class_column": "a,b"}),
        (AB, ",label|1,a|2,b", "row numbers.*--file_column", {"file_column": "1"}),
        (AB, "file,label,split|1.png,a,0|2.png,b,1", "--split_column", {"split_column": "none"}),
        (
            "a/1.png=a a/2.png=a b/3.png=b b/4.png=b",
            "file,by|1.png,p|2.png,q|3.png,p|4.png,q",
            "could be the folder.*--class_column=none",
            {"class_column": "none"},
        ),
        (
            "p/1.png=a p/2.png=a q/3.png=b q/4.png=?",
            "file,label|1.png,a|2.png,a|3.png,b",
            r"--label_table=none.*--unlabelled_dir=\.",
            {"unlabelled_dir": "."},
        ),
    ],
)
def test_two_readings_stop_until_a_flag_settles_it(tmp_path, layout, table, message, flags):
    expected = write_marked(tmp_path, layout)
    write_files(tmp_path, {"x.csv": table})
    with pytest.raises(UserError, match=message):
        load(tmp_path)
    assert reading(load(tmp_path, **flags)) == expected


def test_a_table_may_lie_outside_the_data(tmp_path):
    expected = write_marked(tmp_path / "data", "1.png=a 2.png=b 3.png=b:test")
    write_files(tmp_path, {"x.csv": "file,kind,use|1.png,a,fit|2.png,b,|3.png,b,final test"})
    flags = {"label_table": str(tmp_path / "x.csv"), "class_column": "kind", "split_column": "use"}
    with pytest.raises(UserError, match="line 2: the split 'fit'"):
        load(tmp_path / "data", **flags)
    write_files(tmp_path, {"x.csv": "file,kind,use|1.png,a,|2.png,b,|3.png,b,final test"})
    assert reading(load(tmp_path / "data", **flags)) == expected
