//! A read fetches the cells that are shown, tested or could make a misfit, and no others.

use hbpage::{At, Query, Value};

use crate::rig::{Rig, Where, keys, on_both_stores, page, row};

on_both_stores!(
    cells_that_the_layout_does_not_name_stay_on_the_server,
    a_selection_changes_neither_rows_nor_misfits,
);

const LAYOUT: &str = "key = '{k}'\n[fields]\nk = { type = 'text' }
a = { type = 'text', column = 'd:a' }\nn = { type = 'int', column = 'd:n' }
blob = { type = 'bytes', column = 'd:blob' }\nz = { type = 'text', column = 'e:z' }";

async fn cells_that_the_layout_does_not_name_stay_on_the_server(place: Where) {
    let rig = Rig::unsplit(place).await;
    let rows = (0..30).map(|n| {
        let named = [("d:a", format!("s{}", n % 3)), ("d:n", n.to_string())];
        let named = named.map(|(column, value)| (column.to_owned(), Some(value.into_bytes())));
        // Before, between and after the named columns.
        let other = |i: usize| {
            (
                format!("d:{}{i:04}", ["0", "c", "x"][i % 3]),
                Some(vec![7; 300]),
            )
        };
        let others = (0..if n % 3 == 1 { 1500 } else { 0 }).map(other);
        (
            format!("k{n:02}").into_bytes(),
            named.into_iter().chain(others).collect(),
        )
    });
    rig.seed(&rows.collect::<Vec<_>>()).await;
    let table = rig.table(LAYOUT);
    let all_keys = Vec::from_iter((0..20).map(|n| format!("k{n:02}")));
    for query in [Query::new().select(["n"]), Query::new()] {
        let found = page(&table, &query, At::First, 20).await;
        assert_eq!(keys(&found), all_keys);
        assert_eq!(found.rows[4].get("n"), Some(Value::Int(4)));
        assert_eq!(found.rows[4].get("_written"), Some(Value::Null));
        assert!(found.stats.bytes_received < 400_000, "{:?}", found.stats);
    }
    for (condition, rows) in [
        ("a like 's_'", 30),
        ("a = s1", 10),
        ("z is null", 30),
        ("n > 5", 24),
    ] {
        let count = table.count(&Query::new().filter(condition)).await.unwrap();
        assert_eq!(count.rows, rows, "{condition}");
        assert!(
            count.stats.bytes_received < 10_000,
            "{condition}: {count:?}"
        );
    }
    for query in [
        Query::new().all_cells(true),
        Query::new().select(["n"]).all_cells(true),
        Query::new().select(["n", "_written"]),
        Query::new()
            .select(["n"])
            .matching(|row| row.cells().count() != 3),
    ] {
        let row = page(&table, &query, At::First, 2).await.rows.remove(1);
        assert_eq!(row.cells().count(), 1502);
        assert!(matches!(row.get("_written"), Some(Value::Timestamp(_))));
    }
}

async fn a_selection_changes_neither_rows_nor_misfits(place: Where) {
    let rig = Rig::unsplit(place).await;
    rig.seed(&[
        row("1", &[("d:0", b"unnamed, and alone")]),
        row("2", &[("d:blob", b"unselected, and first"), ("d:n", b"2")]),
        row("3", &[("d:a", b""), ("d:n", b"three")]),
        row("4", &[("d:z", b"in another family"), ("e:z", b"z")]),
        row("5", &[("e:zz", b"past all that is named")]),
    ])
    .await;
    let table = rig.table(LAYOUT);
    for reverse in [false, true] {
        let query = Query::new().select(["k", "a", "z"]).reverse(reverse);
        let mut found = page(&table, &query, At::First, 20).await.rows;
        found.sort_by(|a, b| a.key().cmp(b.key()));
        let misfits = Vec::from_iter(found.iter().map(|row| row.error().is_some()));
        assert_eq!(misfits, [false, false, true, false, false]);
        assert_eq!(found[0].cells().count(), 0);
        assert_eq!(found[1].get("blob"), Some(Value::Null));
        assert_eq!(found[2].get("a"), Some(Value::Text("".into())));
        assert_eq!(found[3].get("z"), Some(Value::Text("z".into())));
    }
}
