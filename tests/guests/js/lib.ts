import { format } from "date-fns";

import { config } from "./toolhost-sdk/index.js";

export interface Ticket {
  id: bigint;
  title: string;
  opened: string;
}

export async function fetchTicket(id: number | bigint): Promise<Ticket> {
  const response = await fetch(`${config.get("base_url")}/tickets/${id}`);
  if (!response.ok) throw new RangeError(`Ticket ${id} has status ${response.status}.`);
  const ticket = await response.json();
  return { ...ticket, id: BigInt(ticket.id) };
}

export const formatOpened = ({ opened }: Ticket) => format(opened, "d MMMM yyyy");
