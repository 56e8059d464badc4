export interface Item {
  text: string;
  done: boolean;
}

export interface Card {
  id: string;
  title: string;
  points: number;
  labels: string[];
  checklist: Item[];
}

export interface Column {
  id: string;
  limit: number;
  cards: Card[];
}

export interface State {
  columns: Column[];
}

export type NewCard = Pick<Card, "id" | "title"> & Partial<Card>;
export type CardChanges = Partial<Pick<Card, "title" | "points" | "labels">>;
