// Objects, arrays, strings, closures and regular expressions, as a script of some size would use them.
function Vector(x, y) { this.x = x; this.y = y; }
Vector.prototype.plus = function (other) { return new Vector(this.x + other.x, this.y + other.y); };
Vector.prototype.times = function (factor) { return new Vector(this.x * factor, this.y * factor); };

function bounce(steps) {
    var at = new Vector(0, 10), speed = new Vector(1, 0), gravity = new Vector(0, -9.8);
    for (var step = 0; step < steps; step++) {
        speed = speed.plus(gravity.times(0.01));
        at = at.plus(speed.times(0.01));
        if (at.y < 0) speed.y = Math.abs(speed.y);
    }
    return Math.round(at.x + at.y);
}

function mergeSort(items) {
    if (items.length < 2) return items;
    var half = items.length >> 1, left = mergeSort(items.slice(0, half)), right = mergeSort(items.slice(half)), merged = [];
    for (var l = 0, r = 0; l < left.length || r < right.length; ) {
        merged.push(r === right.length || (l < left.length && left[l] <= right[r]) ? left[l++] : right[r++]);
    }
    return merged;
}

function words(count, seed) {
    var list = [];
    while (list.length < count) list.push((seed = seed * 75 % 65537).toString(36));
    return list;
}

var total = 0;
for (var round = 1; round <= 240; round++) {
    var list = words(8000, round), counts = {};
    list.join(" ").replace(/\b\w/g, function (first) { counts[first] = (counts[first] || 0) + 1; });
    total += bounce(40000) + mergeSort(list)[round].length + JSON.parse(JSON.stringify(counts)).a;
    total += list.map(function (word) { return parseInt(word, 36); }).filter(function (n) { return n % 3 === 0; }).length;
}
print(total);
