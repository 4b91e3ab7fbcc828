//! The names of Hive's partitions.

use lakeway_metastore::{NULL_PARTITION, partition_name, partition_values};

use super::Fuzzer;

#[test]
fn any_value_survives_a_name_and_any_name_settles() {
    let seed = "day=2024-01-02/path=a%2Fb%3D 50%25/city=北京";
    let mut fuzzer = Fuzzer::new("partition names", 5000);
    while fuzzer.goes_on() {
        let text = fuzzer.splice(seed.as_bytes(), &["%", "%2", "%E5", "%北", "/", "=", "..", "+"]);
        let text = String::from_utf8_lossy(&text);
        let name = partition_name([(&*text, &*text)]);
        assert!(!name.contains(['/', '\\']) && !name.contains(|c: char| c.is_ascii_control()));
        assert_eq!(partition_values(&name).unwrap(), [&*text]);

        let Some(values) = fuzzer.note(partition_values(&text)) else { continue };
        let again = partition_name(values.iter().map(|value| ("k", value.as_str())));
        let stored =
            values.iter().map(|value| if value.is_empty() { NULL_PARTITION } else { value });
        assert_eq!(partition_values(&again).unwrap(), stored.collect::<Vec<_>>());
    }
    fuzzer.finish();
}
