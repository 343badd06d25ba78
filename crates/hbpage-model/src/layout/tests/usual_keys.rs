use crate::Layout;

#[test]
fn a_usual_key_is_valid_and_has_one_reading() {
    let mut rng = fastrand::Rng::with_seed(1);
    let cases: [(&str, &str, &[u8]); 10] = [
        ("{u}_{t}", "type = 'text'", b"ann_x"),
        ("{u}::{t}", "type = 'int'", b"ann::17"),
        (
            "{u}_{t}",
            "type = 'int', width = 19",
            b"ann_0000000000000000017",
        ),
        (
            "{u}|{t}",
            "type = 'timestamp', unit = 'ms', subtract_from = 'max'",
            b"ann|9223370336854775807",
        ),
        (
            "{u}{t}",
            "type = 'timestamp', unit = 'ms'",
            b"ann1700000000000",
        ),
        (
            "{u}{t}",
            "type = 'timestamp', unit = 'ms', encoding = 'java'",
            b"ann\0\0\x01\x8B\xCF\xE5h\0",
        ),
        (
            "{u}_{t}",
            "type = 'timestamp', encoding = 'phoenix', descending = true",
            b"ann_\x7F\xFF\xFEt0\x1A\x97\xFF",
        ),
        (
            "{u}_{t}",
            "type = 'date', format = '%Y%m%d'",
            b"ann_20230131",
        ),
        (
            "{u}_{t}",
            "type = 'timestamp', format = '%y-%m-%d %H:%M:%S%.3f!'",
            b"ann_23-12-29 23:50:50.123!",
        ),
        (
            "k{t}.{u}",
            "type = 'int', encoding = 'java', width = 2",
            b"k\0\x01.ann",
        ),
    ];
    for (template, attributes, usual) in cases {
        let layout = Layout::parse(&format!(
            "table = 't'\nkey = '{template}'\n[fields]\nu = {{ type = 'text' }}\nt = {{ {attributes} }}"
        ))
        .unwrap();
        let regex = &layout.usual_keys().expect(attributes).0;
        assert!(regex.is_match(usual), "{regex}");
        for _ in 0..20_000 {
            let mut key = usual.to_vec();
            for _ in 0..rng.usize(1..4) {
                let at = rng.usize(..key.len());
                let byte = rng
                    .choice(*b"0123469_:|-a\0\x80\xFF")
                    .filter(|_| rng.u8(..8) > 0);
                key.splice(at..at + usize::from(rng.u8(..8) > 0), byte);
            }
            let is_own = layout.is_valid_key(&key) && !layout.has_two_readings(&key);
            assert!(is_own || !regex.is_match(&key), "{regex} {key:?}");
        }
    }
}
