//! kdb+ databases, written here byte by byte.

use std::io::Write;

use crate::{Folder, assert_refused, rows, show};

fn names(names: &[&str]) -> Vec<u8> {
    // kdb+ leaves the count as it was when it appends.
    names.iter().fold(vec![0xff, 1, 11, 0, 1, 0, 0, 0], |file, name| [&file, name.as_bytes(), &[0]].concat())
}

fn vector<const N: usize>(ty: u8, values: &[[u8; N]]) -> Vec<u8> {
    [&[0xfe, 0x20, ty, 0, 0, 0, 0, 0], &(values.len() as u64).to_le_bytes()[..], values.as_flattened()].concat()
}

fn longs(ty: u8, values: &[i64]) -> Vec<u8> {
    vector(ty, &values.iter().map(|value| value.to_le_bytes()).collect::<Vec<_>>())
}

/// A parted column of symbols, which has an index after its values.
fn enumeration(indexes: &[i64]) -> Vec<u8> {
    let mut file = [vec![0; 4080], longs(20, indexes), vec![0xee; 40]].concat();
    file[..2].copy_from_slice(&[0xfd, 0x20]);
    file[16..19].copy_from_slice(b"sym");
    file[4083] = 3;
    file
}

/// A file in blocks of 4 KB, with the count in its header, at `count`, zeroed.
fn compressed(mut plain: Vec<u8>, count: usize, algorithm: u64) -> Vec<u8> {
    plain[count..count + 8].fill(0);
    let (mut file, mut blocks) = (b"kxzipped".to_vec(), Vec::new());
    for block in plain.chunks(4096) {
        let mut encoder = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::fast());
        encoder.write_all(block).unwrap();
        let block = encoder.finish().unwrap();
        blocks.push(algorithm << 32 | block.len() as u64);
        file.extend(block);
    }
    let trailer =
        [&[3 | algorithm << 32, plain.len() as u64, file.len() as u64, 4096], &blocks[..], &[blocks.len() as u64]];
    file.extend(trailer.concat().iter().flat_map(|word| word.to_le_bytes()));
    file
}

/// Two dates of `trade` and an empty one, beside another table. Times are timespans.
fn database() -> Folder {
    let folder = Folder::with([("sym", names(&["", "A", "0700"])), ("2024.01.02/quote/.d", names(&["time"]))]);
    for (date, ids) in [("2024.01.02", &[2, 1][..]), ("2024.01.03", &[1]), ("2024.01.04", &[])] {
        folder.write(format!("{date}/trade/.d"), names(&["time", "sym", "x"]));
        folder.write(format!("{date}/trade/time"), longs(16, &vec![34_200_000_000_001; ids.len()]));
        folder.write(format!("{date}/trade/sym"), enumeration(ids));
        folder.write(format!("{date}/trade/x"), longs(7, ids));
    }
    folder
}

const X: &str = "2024.01.02/trade/x";

#[test]
fn a_partition_dates_its_times_of_day() {
    let want = [
        "time=2024.01.02D09:30:00.000000001 sym=`0700 x=2",
        "time=2024.01.02D09:30:00.000000001 sym=`A x=1",
        "time=2024.01.03D09:30:00.000000001 sym=`A x=1",
    ];
    let folder = database();
    for (name, count) in [("", 3), ("*/trade", 3), ("2024.01.02", 2), ("2024.01.02/trade", 2)] {
        assert_eq!(rows(&folder.read(name, "").unwrap()), want[..count], "{name}");
    }
    let segmented = Folder::with([("par.txt", format!("{}\n", folder.0.path().display()))]);
    std::fs::rename(folder.0.path().join("sym"), segmented.0.path().join("sym")).unwrap();
    assert_eq!(rows(&segmented.read("", "").unwrap()), want);
    assert_refused(folder.read("", ""), "column \"sym\": its symbols are in a file \"sym\"");
}

#[test]
fn each_type_has_its_values_and_its_null() {
    let ints = |ty, value: i32| vector(ty, &[value, i32::MIN].map(i32::to_le_bytes));
    let floats = |ty, value: f64| vector(ty, &[value, f64::NAN].map(f64::to_le_bytes));
    let cases = [
        (vector(1, &[[1], [0]]), "boolean: 1b 0b"),
        (
            vector(2, &[0x0123_4567_89ab_cdef_0000_0000_0000_0001_u128.to_be_bytes(), [0; 16]]),
            "symbol: \"01234567-89ab-cdef-0000-000000000001\" `",
        ),
        (vector(4, &[[255], [0]]), "int: 255 0"),
        (vector(5, &[-3, i16::MIN].map(i16::to_le_bytes)), "int: -3 0N"),
        (ints(6, 7), "int: 7 0N"),
        (longs(7, &[i64::MAX, i64::MIN]), "long: 9223372036854775807 0N"),
        (vector(8, &[1.5, f32::NAN].map(f32::to_le_bytes)), "float: 1.5 0n"),
        (floats(9, 0.1), "float: 0.1 0n"),
        (vector(10, &[*b"N", *b" "]), "symbol: `N `"),
        (longs(12, &[-1, i64::MIN]), "timestamp: 1999.12.31D23:59:59.999999999 0Np"),
        (ints(13, 13), "date: 2001.02.01 0Nd"),
        (ints(14, -1), "date: 1999.12.31 0Nd"),
        (floats(15, 1.5), "timestamp: 2000.01.02D12:00:00.000000000 0Np"),
        (ints(17, 61), "timespan: 0D01:01:00.000000000 0Nn"),
        (ints(18, 61), "timespan: 0D00:01:01.000000000 0Nn"),
        (ints(19, 61), "timespan: 0D00:00:00.061000000 0Nn"),
        (enumeration(&[1, 0]), "symbol: `A `"),
    ];
    let folder = database();
    for (file, want) in cases {
        folder.write(X, file);
        assert_eq!(show(&folder.read("2024.01.02", "").unwrap(), "x"), want);
    }
}

#[test]
fn gzip_is_read_and_checked() {
    let (folder, path) = (database(), "2024.01.02/trade/sym");
    let (want, whole) = (folder.read("2024.01.02", "").unwrap(), compressed(enumeration(&[2, 1]), 4088, 2));
    folder.write(X, compressed(longs(7, &[2, 1]), 8, 2));
    folder.write(path, &whole);
    assert_eq!(folder.read("2024.01.02", "").unwrap(), want);
    for at in 0..whole.len() {
        let mut damaged = whole.clone();
        damaged[at] ^= 0x10;
        folder.write(path, damaged);
        assert!(folder.read("2024.01.02", "").ok().is_none_or(|batch| batch == want), "byte {at}");
        folder.write(path, &whole[..at]);
        assert!(folder.read("2024.01.02", "").is_err(), "{at} bytes");
    }
}

#[test]
fn what_cannot_be_verified_is_refused_by_name_and_can_be_dropped() {
    let cases = [
        (compressed(longs(7, &[2, 1]), 8, 3), "is compressed by kdb+'s algorithm 3 (snappy)"),
        (b"kxzippEd".to_vec(), "is encrypted by kdb+"),
        (longs(87, &[2, 1]), "is a kdb+ nested list, such as strings (type 87)"),
        (b"\xfesym\0".to_vec(), "is an enumeration of kdb+ before 3.6"),
    ];
    let folder = database();
    for (file, want) in cases {
        folder.write(X, file);
        assert_refused(folder.read("", ""), &format!("2024.01.02/trade: column \"x\" {want}"));
        assert_eq!(folder.read("", "drop = ['x']").unwrap().rows(), 3);
    }
}

#[test]
fn a_damaged_table_is_refused() {
    let cases = [
        (X, longs(7, &[2, 1])[..31].to_vec(), "column \"x\": cannot be read, and may be cut short"),
        (X, longs(7, &[2]), "column \"x\" has 1 rows, but \"time\" has 2"),
        (X, enumeration(&[1, 9]), "it points to symbol 9, and the database has 3"),
        (X, longs(12, &[0, i64::MAX]), "row 2, column \"x\""),
        ("2024.01.02/trade/.d", names(&["time", "../../sym"]), "\"../../sym\" is not a name"),
    ];
    for (path, file, want) in cases {
        let folder = database();
        folder.write(path, file);
        assert_refused(folder.read("2024.01.02", ""), want);
    }
    let others = Folder::with([("2024.01.02/trades/.d", names(&[])), ("2024.01.02/quote/.d", names(&[]))]);
    assert_refused(others.read("", ""), "has no table \"trade\" among \"quote\", \"trades\"");
}
