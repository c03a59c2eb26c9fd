//! Folders, globs, archives, and what paths tell.

use crate::{Folder, assert_refused, gzip, read, rows, show, zip};

fn tick(id: &str) -> String {
    format!("time,sym\n2024-01-02,{id}\n")
}

#[test]
fn folders_globs_and_archives_stand_for_their_files_in_order() {
    let members =
        [("x/c.csv", tick("C")), ("__MACOSX/x/._c.csv", "\0".into()), ("d.csv", tick("D")), ("e.txt", "notes".into())];
    let files = [("b/1.csv.gz", gzip(&tick("B"))), ("a.csv", tick("A").into()), ("c.zip", zip(&members))];
    let folder = Folder::with(files.into_iter().chain([(".DS_Store", vec![0]), ("b/_SUCCESS", Vec::new())]));
    let ids = |name| show(&folder.read(name, "ignore = ['*.TXT']").unwrap(), "sym");
    assert_eq!([ids(""), ids("**/*.csv*"), ids("c.zip")], ["symbol: `A `B `C `D", "symbol: `A `B", "symbol: `C `D"]);
    assert_refused(folder.read("", ""), "c.zip/e.txt: no time column");
    assert_refused(folder.read("*.parquet", ""), "*.parquet: no file matches");
    assert_refused(folder.read("b", "ignore = ['*']"), "b: it holds no file to ingest");
}

#[test]
fn a_path_gives_the_id_and_the_date() {
    let folder = Folder::with([
        ("ibm/2024-01-02.csv", b"time\n09:30\n".to_vec()),
        ("brk.b/20240103.csv.gz", gzip("time\n10:00\n")),
    ]);
    let batch = folder.read("", "path = ['{SYM}/{date}.csv']").unwrap();
    assert_eq!(rows(&batch), ["time=2024.01.03D10:00:00 sym=\"BRK.B\"", "time=2024.01.02D09:30:00 sym=`IBM"]);
    assert_eq!(show(&folder.read("ibm", "path = ['{sym}/{date}*']").unwrap(), "sym"), "symbol: `ibm");
    assert_refused(folder.read("ibm", "path = ['{sym}_{date}.csv']"), "does not end as --path {sym}_{date}.csv does");
    assert_refused(folder.read("ibm", "path = ['{symbol}.csv']"), "--path: \"{symbol}.csv\" may have {date} and {sym}");
}

#[test]
fn a_day_with_no_rows_changes_nothing() {
    let days = Folder::with([("1", "date,time,sym\n"), ("2", "date,time,sym\n2024-01-02,09:30,A\n")]);
    let headerless = Folder::with([("1", ""), ("2", "2024-01-02,09:30,A\n")]);
    for batch in [days.read("", ""), headerless.read("", "columns = ['date', 'time', 'sym']")] {
        assert_eq!(rows(&batch.unwrap()), ["time=2024.01.02D09:30:00 sym=`A"]);
    }
}

#[test]
fn a_cut_or_damaged_archive_never_gives_other_rows() {
    let text = tick("A") + &"2024-01-03,B\n".repeat(9);
    let mut encoder = zstd::Encoder::new(Vec::new(), 1).unwrap();
    encoder.include_checksum(true).unwrap();
    std::io::Write::write_all(&mut encoder, text.as_bytes()).unwrap();
    let want = read(&text).unwrap();
    for whole in [zip(&[("a.csv", &text)]), encoder.finish().unwrap()] {
        for at in 0..whole.len() {
            let mut damaged = whole.clone();
            damaged[at] ^= 0x10;
            assert!(read(damaged).ok().is_none_or(|batch| batch == want), "byte {at}");
            assert!(read(&whole[..at]).is_err(), "{at} bytes");
        }
    }
}

#[test]
fn an_archive_with_two_files_of_one_name_is_refused() {
    let mut archive = zip(&[("one.csv", tick("A")), ("two.csv", tick("B"))]);
    while let Some(at) = archive.windows(7).position(|name| name == b"two.csv") {
        archive[at..at + 3].copy_from_slice(b"one");
    }
    assert_refused(read(archive), "several files in it have one name");
}

#[test]
fn what_cannot_be_read_is_named() {
    assert_refused(read(zip(&[("[Content_Types].xml", "")])), "Excel workbook");
    assert_refused(read(zip(&[("in.zip", zip(&[("a.csv", tick("A"))]))])), "an archive within another");
    assert_refused(read(b"\xfd7zXZ\0\0\0"), "compressed with xz");
}
