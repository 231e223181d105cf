//! A map of bounded size that keeps the recently used keys.

use std::collections::HashMap;
use std::hash::Hash;
use std::mem;

/// Approximates LRU with two generations, each of at most `capacity` entries.
pub struct RecentMap<K, V> {
    current: HashMap<K, V>,
    previous: HashMap<K, V>,
    capacity: usize,
}

impl<K: Eq + Hash, V: Clone + Default> RecentMap<K, V> {
    pub fn new(capacity: usize) -> Self {
        Self { current: HashMap::new(), previous: HashMap::new(), capacity }
    }

    pub fn get_or_insert_default(&mut self, key: K) -> V {
        if let Some(value) = self.current.get(&key) {
            return value.clone();
        }
        let value = self.previous.remove(&key).unwrap_or_default();
        if self.current.len() >= self.capacity {
            self.previous = mem::take(&mut self.current);
        }
        self.current.insert(key, value.clone());
        value
    }
}

#[test]
fn evicts_only_unused_keys() {
    use std::rc::Rc;

    let mut map = RecentMap::<u32, Rc<()>>::new(4);
    let (used, unused) = (map.get_or_insert_default(0), map.get_or_insert_default(1));
    for key in 2..100 {
        map.get_or_insert_default(key);
        assert!(Rc::ptr_eq(&used, &map.get_or_insert_default(0)));
    }
    assert_eq!(Rc::strong_count(&unused), 1);
}
