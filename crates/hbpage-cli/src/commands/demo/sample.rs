//! A year in a game shop, as CSV. The seeds are fixed, so every run gives the same rows.

use std::collections::HashSet;
use std::fmt::Write;

use fastrand::Rng;
use jiff::civil::date;
use jiff::{Timestamp, ToSpan};

/// What the shop sells, with its price.
const GOODS: [(&str, &str); 12] = [
    ("月卡", "30.00"),
    ("月卡续费", "25.00"),
    ("新手礼包", "6.00"),
    ("钻石 x980", "98.00"),
    ("钻石 x3280", "328.00"),
    ("限定皮肤「青龙」", "168.00"),
    ("シーズンパス", "68.00"),
    ("스타터 팩", "12.50"),
    ("Season pass", "68.00"),
    ("Extra lives", "3.99"),
    ("Gift for a friend", "128.00"),
    ("", "18.00"),
];
const GAMES: [u32; 8] = [1, 2, 2, 3, 7, 12, 21, 42];
/// What a player does, and the most points that it can earn.
const DEEDS: [(&str, i64); 8] = [
    ("login", 0),
    ("login", 0),
    ("logout", 0),
    ("每日签到", 20),
    ("quest", 150),
    ("match won", 300),
    ("首领战", 900),
    ("redeem", -500),
];

/// Seen from u1 down, each user is less active than the one before.
fn users() -> impl Iterator<Item = (u32, u32)> {
    (1..=20).map(|user| (user, 1234 / user))
}

fn pick<T: Copy, const N: usize>(random: &mut Rng, choices: [T; N]) -> T {
    choices[usize::from(random.u8(..N as u8))]
}

/// A day of 2024, counted from 0, with a rush in the sales of mid-June and mid-November.
fn day(random: &mut Rng) -> i32 {
    match random.u8(..100) {
        0..6 => random.i32(160..178),
        6..14 => random.i32(305..323),
        _ => random.i32(0..366),
    }
}

pub fn orders() -> String {
    let mut random = Rng::with_seed(2024);
    let mut csv = String::from("user,date,game,status,amount,note\n");
    for (user, count) in users() {
        let mut keys = HashSet::new();
        while keys.len() < count as usize {
            let day = date(2024, 1, 1) + day(&mut random).days();
            let status = match random.u8(..100) {
                0..55 => "paid",
                55..85 => "sent",
                85..93 => "cancelled",
                _ => "refunded",
            };
            let (game, (note, amount)) = (pick(&mut random, GAMES), pick(&mut random, GOODS));
            if keys.insert((day, game, status)) {
                _ = writeln!(csv, "u{user},{day},{game},{status},{amount},{note}");
            }
        }
    }
    csv
}

pub fn events() -> String {
    const NEW_YEAR: Timestamp = Timestamp::constant(1_704_067_200, 0);
    let mut random = Rng::with_seed(42);
    let mut csv = String::from("user,at,uid,kind,points\n");
    for (user, count) in users().chain([(42, 500)]) {
        for _ in 0..count {
            let millis = i64::from(day(&mut random)) * 86_400_000 + random.i64(0..86_400_000);
            let at = NEW_YEAR + millis.milliseconds();
            // Like a Snowflake id: the time in the high bits, and too long for a JavaScript number.
            let uid = ((at.as_millisecond() - 1_288_834_974_657) << 22) | random.i64(0..1 << 22);
            let (kind, most) = pick(&mut random, DEEDS);
            let points = match most {
                0 => String::new(),
                _ => (most * random.i64(1..=10) / 10).to_string(),
            };
            _ = writeln!(csv, "u{user},{at},{uid},{kind},{points}");
        }
    }
    csv
}
