#pragma once

// How decode's work is cut up. The planner, the kernels and the tests all run this same code.
//
//   unit   The query rows that read the same keys: one request, one KV head, and as many of its grouped
//          heads, new tokens and beams as a kernel's tile holds.
//   share  One block's work. The KV tiles of all units lie end to end, and each block takes an equal run.
//   piece  Where a share meets a unit. A unit in one piece writes its output; a unit in several writes a
//          partial result for each, into a slot, and a reduction merges them.
//
//   units   |------ 0 ------|- 1 -|--------- 2 ---------|
//   shares  |--- 0 ---|--- 1 ---|--- 2 ---|----- 3 -----|

#include <cstdint>

#include "kernels/plan/divisor.hpp"

namespace headroom {

struct Unit {
  int request;
  int index;       ///< Among its request's units.
  int first_tile;  ///< In the end-to-end order.
  int tiles;

  [[nodiscard]] constexpr int end_tile() const { return first_tile + tiles; }
};

/// The shares that hold a unit's pieces, one each.
struct Pieces {
  int first_share;
  int count;
};

/// Some tiles, shared out evenly.
struct Cut {
  int tiles = 0;
  int shares = 0;

  [[nodiscard]] constexpr int begin(int share) const {
    return static_cast<int>(static_cast<std::uint64_t>(share) * tiles / shares);
  }
  [[nodiscard]] constexpr int share_of(int tile) const {
    return static_cast<int>((static_cast<std::uint64_t>(tile + 1) * shares - 1) / tiles);
  }
};

struct DecodeSchedule {
  int batch = 0;
  Divisor units_per_request;
  int total_tiles = 0;
  int shares = 0;
  Divisor tiles_per_unit;             ///< When all requests are alike.
  const int* tiles_before = nullptr;  ///< Otherwise: the running sum of a unit's tiles, batch + 1 entries.
  /// A share can end one split unit and open another. Opening pieces then use a second bank of slots, which
  /// starts here. It is 0 when no share crosses from one unit into the next.
  int opening_slots = 0;
  /// An *open* schedule can change after its launch has been captured. `shares` is then the most that it has,
  /// and the requests that are not in use come last. Its long shares are followed by short ones, which even
  /// out the end where blocks start at different times. The Cut of each follows `tiles_before`.
  bool is_open = false;

  [[nodiscard]] constexpr Cut long_cut() const {
    return is_open ? Cut{tiles_before[batch + 1], tiles_before[batch + 2]} : Cut{total_tiles, shares};
  }
  [[nodiscard]] constexpr Cut short_cut() const {
    return is_open ? Cut{tiles_before[batch + 3], tiles_before[batch + 4]} : Cut{};
  }
  [[nodiscard]] constexpr int shares_in_use() const { return long_cut().shares + short_cut().shares; }

  [[nodiscard]] constexpr int units() const { return batch * units_per_request; }
  [[nodiscard]] constexpr int slots() const { return shares + opening_slots; }
  [[nodiscard]] constexpr int number_of(const Unit& unit) const {
    return unit.request * units_per_request + unit.index;
  }

  [[nodiscard]] constexpr int share_begin(int share) const {
    const Cut first = long_cut();
    return is_open && share > first.shares ? first.tiles + short_cut().begin(share - first.shares)
                                           : first.begin(share);
  }
  [[nodiscard]] constexpr int share_of(int tile) const {
    const Cut first = long_cut();
    return is_open && tile >= first.tiles ? first.shares + short_cut().share_of(tile - first.tiles)
                                          : first.share_of(tile);
  }

  [[nodiscard]] constexpr Unit unit(int request, int index) const {
    const int before = tiles_before != nullptr ? tiles_before[request] : request * tiles_per_unit;
    const int tiles = tiles_before != nullptr ? tiles_before[request + 1] - before : int{tiles_per_unit};
    return {request, index, before * units_per_request + index * tiles, tiles};
  }
  [[nodiscard]] constexpr Unit unit_numbered(int number) const {
    return unit(number / units_per_request, number % units_per_request);
  }
  [[nodiscard]] constexpr Unit unit_after(const Unit& last) const {
    if (last.index + 1 == units_per_request) return unit(last.request + 1, 0);
    return {last.request, last.index + 1, last.end_tile(), last.tiles};
  }
  [[nodiscard]] constexpr Unit unit_at(int tile) const {
    if (tiles_before == nullptr) return unit_numbered(tile / tiles_per_unit);
    int low = 0;
    for (int high = batch; high - low > 1;) {
      const int middle = (low + high) / 2;
      (tiles_before[middle] * units_per_request <= tile ? low : high) = middle;
    }
    const Unit first = unit(low, 0);
    return unit(low, (tile - first.first_tile) / first.tiles);
  }

  [[nodiscard]] constexpr Pieces pieces_of(const Unit& unit) const {
    const int first = share_of(unit.first_tile);
    return {first, share_of(unit.end_tile() - 1) - first + 1};
  }
  [[nodiscard]] constexpr int slot(int share, bool opens_unit) const {
    return opens_unit ? share + opening_slots : share;
  }
  [[nodiscard]] constexpr int slot(const Pieces& pieces, int piece) const {
    return slot(pieces.first_share + piece, piece == 0);
  }

  /// Every split unit is at exactly one of `merge_sites()` sites,
  /// so a reduction's grid never outgrows the shares.
  [[nodiscard]] constexpr int merge_sites() const { return units() <= shares ? units() : shares; }
  /// The unit to merge at a site. It has no tiles where there is none.
  [[nodiscard]] constexpr Unit unit_at_site(int site) const {
    if (units() <= shares) return unit_numbered(site);
    if (site >= shares_in_use()) return {};
    const Unit last = unit_at(share_begin(site + 1) - 1);
    return last.first_tile >= share_begin(site) ? last : Unit{};
  }
};

/// One row of a unit's tile.
struct QueryRow {
  bool exists;
  int beam;
  int token;            ///< Among the new tokens.
  std::int64_t offset;  ///< Of the head in [batch][beams][q_len][q_heads].
  int head;
};

/// Which rows make up a unit. Whole beams go together while they fit a tile; a beam that alone does not fit
/// is cut into chunks.
struct DecodeRows {
  int q_heads = 0;
  Divisor group;
  int q_len = 0;
  int beams = 0;
  Divisor rows_per_beam;
  int beams_per_unit = 0;
  Divisor chunks;
  Divisor units_per_head;
  int rows_per_unit = 0;

  [[nodiscard]] constexpr int kv_head(const Unit& unit) const { return unit.index / units_per_head; }
  [[nodiscard]] constexpr int first_beam(const Unit& unit) const {
    return unit.index % units_per_head / chunks * beams_per_unit;
  }
  [[nodiscard]] constexpr QueryRow row(const Unit& unit, int row) const {
    const int flat = unit.index % chunks * rows_per_unit + row;
    const int beam = first_beam(unit) + flat / rows_per_beam;
    const int token = flat % rows_per_beam / group;
    const int head = kv_head(unit) * group + flat % group;
    const bool exists = row < rows_per_unit && flat < beams_per_unit * rows_per_beam && beam < beams;
    return {exists, beam, token,
            (static_cast<std::int64_t>(unit.request * beams + beam) * q_len + token) * q_heads + head, head};
  }
};

}  // namespace headroom
